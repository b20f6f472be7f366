//go:build linux

package guest

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

//go:embed document.py
var documentSource string

const (
	pdfMark         = "%PDF-"
	zipMark         = "PK\x03\x04"
	maxDocumentText = 8 << 20
)

var documentMarks = map[string]string{
	".docx": zipMark, ".xlsx": zipMark, ".xlsm": zipMark, ".pptx": zipMark, ".xls": "\xd0\xcf\x11\xe0",
}

// documentKind returns pdf, docx or the like, or "" for any other file.
func documentKind(file io.ReaderAt, name string) string {
	start := make([]byte, len(pdfMark))
	_, _ = file.ReadAt(start, 0)
	extension := strings.ToLower(path.Ext(name))
	switch mark, known := documentMarks[extension]; {
	case string(start) == pdfMark:
		return "pdf"
	case known && bytes.HasPrefix(start, []byte(mark)):
		return extension[1:]
	}
	return ""
}

// documents has a process of its own parse each document, under the limits of
// any command. It keeps the last text, since a long one is read page by page.
type documents struct {
	*launcher

	mu    sync.Mutex
	stamp stamp
	last  []byte
}

func (d *documents) text(ctx context.Context, file *os.File, name, kind string) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var st unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &st); err != nil {
		return nil, err
	}
	if stampOf(&st) == d.stamp {
		return d.last, nil
	}
	text, err := d.extract(ctx, file, kind)
	if err != nil {
		return nil, fmt.Errorf("%s is a %s document whose text cannot be read: %w", name, kind, err)
	}
	d.stamp, d.last = stampOf(&st), text
	return text, nil
}

func (d *documents) extract(ctx context.Context, file *os.File, kind string) ([]byte, error) {
	if d.env.find("python3") == "" {
		return nil, fmt.Errorf("that takes python3, which is not installed; try pdftotext or unzip on this %s", kind)
	}
	output, err := memoryFile(nil)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	job := d.begin()
	defer job.finish()
	script := fmt.Sprintf(`exec python3 -c "$__DOCUMENT" %s %d 2>/dev/null`, kind, maxDocumentText)
	child, err := job.launch(script, "/", append(d.env.pairs(), "__DOCUMENT="+documentSource), []*os.File{file, output, output})
	if err != nil {
		return nil, err
	}
	select {
	case <-child.exited:
	case <-ctx.Done():
		job.mark.kill(0)
		return nil, context.Cause(ctx)
	}
	text, err := io.ReadAll(io.NewSectionReader(output, 0, 2*maxDocumentText))
	switch {
	case child.status == 0:
		return text, err
	case len(text) == 0:
		return nil, fmt.Errorf("its reader ended with status %d, perhaps for want of memory", child.status)
	}
	return nil, fmt.Errorf("%.500s", bytes.TrimSpace(text))
}
