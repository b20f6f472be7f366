package blob_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/store"
	"toolgate/internal/testenv"
)

var contract = map[string]func(*testing.T, blob.Store){
	"contents come back as they were put": func(t *testing.T, s blob.Store) {
		for _, contents := range []string{"first", "", strings.Repeat("\x00\xff large ", 300_000), "replaced"} {
			put(t, s, "a/b.json", contents)
			if got := get(t, s, "a/b.json"); got != contents {
				t.Errorf("got %d bytes, want the %d that were put", len(got), len(contents))
			}
			info, err := s.Stat(t.Context(), "a/b.json")
			if err != nil || info.Name != "a/b.json" || info.Size != int64(len(contents)) || time.Since(info.Modified).Abs() > time.Hour {
				t.Errorf("Stat = %+v, %v", info, err)
			}
		}
	},
	"a deleted blob is not found": func(t *testing.T, s blob.Store) {
		put(t, s, "a/b", "x")
		for range 2 {
			if err := s.Delete(t.Context(), "a/b"); err != nil {
				t.Fatal(err)
			}
		}
		wantMissing(t, s, "a/b")
	},
	"a failed put leaves nothing": func(t *testing.T, s blob.Store) {
		broken := errors.New("the sandbox died")
		err := s.Put(t.Context(), "cut", io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(broken)), 10)
		if !errors.Is(err, broken) || errors.Is(err, store.ErrUnavailable) {
			t.Errorf("a reader's error came back as %v", err)
		}
		if err := s.Put(t.Context(), "cut", strings.NewReader("abc"), 10); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a short reader gave %v", err)
		}
		wantMissing(t, s, "cut")
	},
	"a list holds the names with its prefix": func(t *testing.T, s blob.Store) {
		all := []string{"k1/aa/1", "k1/ab", "k1/b", "k10/a", "top"}
		for _, name := range all {
			put(t, s, name, "x")
		}
		for prefix, want := range map[string][]string{"": all, "k1": all[:4], "k1/": all[:3], "k1/a": all[:2], "none/": nil} {
			if got := names(t, s, prefix); !slices.Equal(got, want) {
				t.Errorf("List(%q) = %v, want %v", prefix, got, want)
			}
		}
		for range s.List(t.Context(), "") {
			break // stopping early must not panic
		}
	},
	"a cancelled list does not pass for a whole one": func(t *testing.T, s blob.Store) {
		put(t, s, "a", "x")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var last error
		for _, last = range s.List(ctx, "") {
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("the list ended with %v", last)
		}
	},
	"names cannot leave the store": func(t *testing.T, s blob.Store) {
		for _, name := range []string{"", "../x", "a/../../x", "/x", "a//b", "a/", ".staging/x", `a\b`, "C:x", strings.Repeat("a/", 300) + "a"} {
			_, getErr := s.Get(t.Context(), name)
			if s.Put(t.Context(), name, strings.NewReader(""), 0) == nil || s.Delete(t.Context(), name) == nil || getErr == nil {
				t.Errorf("%q was accepted", name)
			}
		}
	},
	"neighbours come and go at once": func(t *testing.T, s blob.Store) {
		var wg sync.WaitGroup
		for i := range 4 {
			wg.Go(func() {
				name := fmt.Sprint("shared/folder/", i)
				for range 15 {
					if err := errors.Join(s.Put(t.Context(), name, strings.NewReader("x"), 1), s.Delete(t.Context(), name)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
	},
}

func TestFolder(t *testing.T) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { test(t, open(t, "", t.TempDir())) })
	}
}

func TestS3(t *testing.T) {
	address := testenv.S3(t)
	for name, test := range contract {
		folder := "/" + strings.ReplaceAll(name, " ", "-") + "?"
		t.Run(name, func(t *testing.T) { test(t, open(t, strings.Replace(address, "?", folder, 1), "")) })
	}
	t.Run("a missing bucket is made", func(t *testing.T) {
		put(t, open(t, strings.Replace(address, "?", "-new?", 1), ""), "a", "x")
	})
	t.Run("a wrong secret is reported and not quoted", func(t *testing.T) {
		_, err := blob.Open(t.Context(), strings.Replace(address, "@", "-wrong@", 1), "")
		if !errors.Is(err, store.ErrUnavailable) || strings.Contains(err.Error(), "-wrong") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAFileURLNamesTheFolder(t *testing.T) {
	dir := t.TempDir()
	s := open(t, "file:///"+strings.TrimPrefix(filepath.ToSlash(dir), "/"), "")
	put(t, s, "a/b/c", "x")
	if _, err := os.Stat(filepath.Join(dir, "a", "b", "c")); err != nil {
		t.Fatal(err)
	}
	if err := s.Delete(t.Context(), "a/b/c"); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "a")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an empty folder was left behind: %v", err)
	}
}

func TestUnusableAddressesAreRefused(t *testing.T) {
	for _, address := range []string{"/folder", "file://relative/folder", "s3://bucket?endpoint=127.0.0.1", "s3://bucket?endpont=http://127.0.0.1"} {
		if _, err := blob.Open(t.Context(), address, ""); err == nil || !strings.HasPrefix(err.Error(), "blobs: ") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestAFolderThatIsEmptiedGoesOn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s := open(t, "", dir)
	put(t, s, "a/b", "x")
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	wantMissing(t, s, "a/b")
	put(t, s, "a/b", "again")
	if got := get(t, s, "a/b"); got != "again" {
		t.Errorf("got %q", got)
	}
}

func open(t *testing.T, address, dataDir string) blob.Store {
	t.Helper()
	s, err := blob.Open(t.Context(), address, dataDir)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func put(t *testing.T, s blob.Store, name, contents string) {
	t.Helper()
	if err := s.Put(t.Context(), name, strings.NewReader(contents), int64(len(contents))); err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, s blob.Store, name string) string {
	t.Helper()
	r, err := s.Get(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var contents bytes.Buffer
	if _, err := contents.ReadFrom(r); err != nil {
		t.Fatal(err)
	}
	return contents.String()
}

func names(t *testing.T, s blob.Store, prefix string) (found []string) {
	t.Helper()
	for info, err := range s.List(t.Context(), prefix) {
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, info.Name)
	}
	slices.Sort(found)
	return found
}

func wantMissing(t *testing.T, s blob.Store, name string) {
	t.Helper()
	_, getErr := s.Get(t.Context(), name)
	_, statErr := s.Stat(t.Context(), name)
	if !errors.Is(getErr, blob.ErrNotFound) || !errors.Is(statErr, blob.ErrNotFound) {
		t.Errorf("Get: %v; Stat: %v; want ErrNotFound", getErr, statErr)
	}
}
