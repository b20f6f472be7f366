package packages

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func archiveOf(headers ...tar.Header) io.Reader {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, h := range headers {
		_ = w.WriteHeader(&h)
	}
	_ = w.Close()
	return &data
}

func TestAnArchiveThatIsNotPlainChangesNothing(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "packages")
	if err := Unpack(archiveOf(tar.Header{Name: "earlier", Mode: 0o4700}), folder); err != nil {
		t.Fatal(err)
	}
	for name, headers := range map[string][]tar.Header{
		"a path that leads out": {{Name: "../out"}},
		"an absolute path":      {{Name: "/out"}},
		"a file below a link":   {{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "link/out"}},
		"a link over a folder":  {{Name: "d", Typeflag: tar.TypeDir}, {Name: "d", Typeflag: tar.TypeSymlink, Linkname: ".."}},
		"a hard link":           {{Name: "link", Typeflag: tar.TypeLink, Linkname: "../out"}},
		"a device":              {{Name: "null", Typeflag: tar.TypeChar}},
	} {
		if Unpack(archiveOf(headers...), folder) == nil || Repack(archiveOf(headers...), io.Discard, "opt") == nil {
			t.Errorf("%s was taken", name)
		}
	}
	beside, _ := os.ReadDir(filepath.Dir(folder))
	if info, err := os.Stat(filepath.Join(folder, "earlier")); err != nil || info.Mode()&os.ModeSetuid != 0 || len(beside) != 1 {
		t.Errorf("got %v and %v, beside %v", info, err, beside)
	}
}
