package object

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/store/storetest"
)

func open(t *testing.T) *Store {
	blobs, err := blob.Open(t.Context(), "", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return New(storetest.New(t), blobs)
}

func put(t *testing.T, s *Store, o Object, content string) Object {
	t.Helper()
	o, err := s.Put(t.Context(), o, strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func anySize(int64) error { return nil }

func wantNothingLeft(t *testing.T, s *Store) {
	t.Helper()
	for info := range s.blobs.List(t.Context(), "") {
		t.Errorf("the blob %s is left", info.Name)
	}
	for space, index := range map[string]string{"": dueIndex, "ann": Ref{Kind: File}.index()} {
		if left, _ := s.records.Range(t.Context(), space, index, math.MaxInt64, 0); len(left) > 0 {
			t.Errorf("%s still holds %v", index, left)
		}
	}
}

func TestAFileOfAnySizeComesBackWholeToItsKeyAlone(t *testing.T) {
	s := open(t)
	for _, size := range []int{0, 1, pieceSize, 2*pieceSize + 7} {
		want := bytes.Repeat([]byte("0123456789a"), size/11+1)[:size]
		o, err := s.PutFile(t.Context(), "ann", "a.txt", "text/plain", bytes.NewReader(want))
		if err != nil {
			t.Fatal(err)
		}
		if found, got, err := s.Load(t.Context(), o.Ref, anySize); err != nil || found.Name != "a.txt" || !bytes.Equal(got, want) {
			t.Errorf("of %d bytes came %d, as %q: %v", size, len(got), found.Name, err)
		}
		for _, other := range []Ref{{"bob", File, o.ID}, {"ann", Response, o.ID}, {"ann", File, "../" + o.ID}} {
			if err := s.Delete(t.Context(), other); !errors.Is(err, ErrNotFound) {
				t.Errorf("deleting %v: %v", other, err)
			}
		}
		if err := s.Delete(t.Context(), o.Ref); err != nil {
			t.Fatal(err)
		}
	}
	wantNothingLeft(t, s)
}

func TestWhatExpiresOrBreaksOffIsCollected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		o := put(t, s, Object{Ref: Ref{"ann", File, "a"}, Expires: time.Now().Add(time.Hour), Aliases: []string{"b"}}, "text")
		if found, err := s.Get(t.Context(), Ref{"ann", File, "b"}); found.ID != "a" {
			t.Errorf("the alias gave %q: %v", found.ID, err)
		}
		broken := io.MultiReader(bytes.NewReader(make([]byte, pieceSize+1)), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := s.PutFile(t.Context(), "ann", "cut", "", broken); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a broken upload gave %v", err)
		}
		time.Sleep(time.Hour)
		if _, err := s.Get(t.Context(), o.Ref); !errors.Is(err, ErrNotFound) {
			t.Errorf("an expired object gave %v", err)
		}
		time.Sleep(maxWriting)
		if err := s.Collect(t.Context()); err != nil {
			t.Fatal(err)
		}
		wantNothingLeft(t, s)
	})
}

func TestAFileOverTheLimitIsRefused(t *testing.T) {
	if _, err := io.ReadAll(&bounded{strings.NewReader("12345"), 4}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("one byte too many gave %v", err)
	}
	if _, err := io.ReadAll(&bounded{strings.NewReader("1234"), 4}); err != nil {
		t.Errorf("the limit itself gave %v", err)
	}
}

func TestNoUpdateIsLost(t *testing.T) {
	s := open(t)
	o := put(t, s, Object{Ref: Ref{"ann", Conversation, "c"}}, "x")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			_, err := s.Update(t.Context(), o.Ref, func(o *Object) (io.Reader, error) {
				old, err := s.Read(t.Context(), *o)
				return bytes.NewReader(append(old, 'x')), err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if _, got, err := s.Load(t.Context(), o.Ref, anySize); len(got) != 9 {
		t.Errorf("got %q: %v", got, err)
	}
	blobs := 0
	for range s.blobs.List(t.Context(), "") {
		blobs++
	}
	if blobs != 1 {
		t.Errorf("%d blobs are kept, want only the last", blobs)
	}
}

func TestListsGoBothWaysFromAnyObject(t *testing.T) {
	s := open(t)
	for _, id := range []string{"a", "b", "c"} {
		put(t, s, Object{Ref: Ref{"ann", File, id}}, id)
	}
	for _, c := range []struct {
		after       string
		oldestFirst bool
		want        []string
	}{{"", false, []string{"c", "b", "a"}}, {"b", false, []string{"a"}}, {"a", true, []string{"b", "c"}}} {
		var got []string
		for o, err := range s.List(t.Context(), Ref{"ann", File, c.after}, c.oldestFirst) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, o.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAnUpdateOfLostContentEnds(t *testing.T) {
	s := open(t)
	o := put(t, s, Object{Ref: Ref{"ann", Conversation, "c"}}, "x")
	s.dropContent(t.Context(), o)
	_, err := s.Update(t.Context(), o.Ref, func(o *Object) (io.Reader, error) {
		old, err := s.Read(t.Context(), *o)
		return bytes.NewReader(old), err
	})
	if !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
