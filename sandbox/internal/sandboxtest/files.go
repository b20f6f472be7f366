package sandboxtest

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"toolgate/sandbox"
)

func at(name string, deny ...string) sandbox.Path { return sandbox.Path{Name: name, Deny: deny} }

func (b box) write(name, text string) error {
	return b.WriteFile(b.Context(), at(name), strings.NewReader(text), int64(len(text)))
}

func (b box) read(name string, lines sandbox.Range) sandbox.Page {
	b.Helper()
	page, err := b.ReadFile(b.Context(), at(name), lines)
	b.must(err)
	return page
}

func (b box) glob(folder sandbox.Path, pattern string) string {
	b.Helper()
	found, _, err := b.Glob(b.Context(), folder, pattern, 0)
	b.must(err)
	var names []string
	for _, entry := range found {
		names = append(names, entry.Path)
	}
	return strings.Join(names, " ")
}

func (b box) grep(path sandbox.Path, search sandbox.Search) string {
	b.Helper()
	found, more, err := b.Grep(b.Context(), path, search)
	b.must(err)
	return fmt.Sprint(found, more)
}

var fileRows = map[string]func(box){
	"all tools are one user": func(b box) {
		b.must(b.write("new/folder/run.sh", "echo one\n"))
		b.sh("echo 'echo two' >>new/folder/run.sh && chmod 750 new/folder/run.sh && touch new/folder/other")
		_, err := b.EditFile(b.Context(), at("/workspace/new/folder/run.sh"), sandbox.Edit{Old: "two", New: "three"})
		b.must(err)
		b.equal(b.sh(`new/folder/run.sh; find . ! -uid $UID; find new -type f -printf '%f %m\n' | sort`), "one\nthree\nother 644\nrun.sh 750")
	},

	"an edit leaves the rest byte for byte": func(b box) {
		b.must(b.write("f", "\ufeffone\r\ntwo\r\nsame same\r\nlast"))
		edit := func(e sandbox.Edit) error {
			_, err := b.EditFile(b.Context(), at("f"), e)
			return err
		}
		b.must(edit(sandbox.Edit{Old: "one\ntwo", New: "1\n2\n3"}))
		b.fails(edit(sandbox.Edit{Old: "absent", New: "x"}), "not found")
		b.fails(edit(sandbox.Edit{Old: "same", New: "x"}), "2 times")
		b.must(edit(sandbox.Edit{Old: "same", New: "x", All: true}))
		b.sh(`printf '\357\273\2771\r\n2\r\n3\r\nx x\r\nlast' | cmp - f`)
	},

	"a file is read in pages": func(b box) {
		b.sh("seq 5000 >numbers; : >empty")
		page := b.read("numbers", sandbox.Range{Offset: 10, Limit: 2})
		b.equal(fmt.Sprintf("%q %d %d %d", page.Text, page.Lines, page.Next, page.Total), `"10\n11\n" 2 12 5000`)
		var whole strings.Builder
		for next := 1; next != 0; next = page.Next {
			page = b.read("numbers", sandbox.Range{Offset: next, MaxBytes: 4000})
			whole.WriteString(page.Text)
		}
		b.equal(whole.String(), b.sh("cat numbers")+"\n")
		b.equal(b.read("empty", sandbox.Range{}).Text+b.read("numbers", sandbox.Range{Offset: 9999}).Text, "")
	},

	"reading an odd file gives a short answer": func(b box) {
		b.sh(`printf 'a\0b' >binary; printf '\377\376h\0\351\0\r\0\n\0' >wide; mkdir -p folder/sub; touch folder/a; mkfifo fifo
			head -c 50000000 /dev/zero | tr '\0' x >line`)
		if page := b.read("binary", sandbox.Range{}); !page.Binary || page.Size != 3 {
			b.Errorf("got %+v", page)
		}
		b.equal(b.read("wide", sandbox.Range{}).Text, "hé\n")
		b.equal(b.read("folder", sandbox.Range{}).Text, "a\nsub/\n")
		b.contains(b.read("line", sandbox.Range{}).Text, "xxx [... cut: this line has 50000000 bytes]")
		_, err := b.ReadFile(b.Context(), at("fifo"), sandbox.Range{})
		b.fails(err, "FIFO")
		b.fails(b.write("fifo", "x"), "special file")
		b.equal(b.grep(at(""), sandbox.Search{Pattern: "é"}), "[{wide 1 hé}] false")
		if _, err := b.Stat(b.Context(), at("absent")); !errors.Is(err, fs.ErrNotExist) {
			b.Errorf("got %v, want fs.ErrNotExist", err)
		}
	},

	"paths stay in the workspace and out of denied places": func(b box) {
		b.sh(`mkdir private; echo secret >private/key; echo open >note
			ln -s /tmp out; ln -s /tmp/new dangling; ln -s private/key alias; ln -s /workspace/note absolute; ln -s loop loop`)
		const deny = "/workspace/private"
		for _, name := range []string{"../tmp/x", "/tmp/x", "/workspace2", "out/x", "dangling", "out/../etc", "private/key", "private/new", "alias"} {
			_, readErr := b.ReadFile(b.Context(), at(name, deny), sandbox.Range{})
			_, editErr := b.EditFile(b.Context(), at(name, deny), sandbox.Edit{Old: "secret"})
			_, _, grepErr := b.Grep(b.Context(), at(name, deny), sandbox.Search{})
			for _, err := range []error{readErr, editErr, grepErr, b.WriteFile(b.Context(), at(name, deny), strings.NewReader("x"), 1)} {
				if !errors.Is(err, sandbox.ErrRefused) {
					b.Errorf("%s: got %v, want ErrRefused", name, err)
				}
			}
		}
		b.equal(b.read("absolute", sandbox.Range{}).Path, "note")
		b.fails(b.write("loop", "x"), "symbolic links")
		b.equal(b.grep(at("", deny), sandbox.Search{Pattern: "secret|open"}), "[{note 1 open}] false")
		b.equal(b.glob(at("", deny), "*/*"), "")
	},

	"files are found by name and by contents": func(b box) {
		b.sh(`mkdir -p src/deep .git; echo 'def a' >src/a.py; printf 'x\ndef b' >src/deep/b.py; echo 'def c' | tee c.txt >.git/d.py`)
		b.equal(b.glob(at(""), "**/*.py"), "src/a.py src/deep/b.py")
		b.equal(b.glob(at("src"), "*.py"), "src/a.py")
		b.equal(b.glob(at(""), "/workspace/.git/*"), ".git/d.py")
		b.equal(b.grep(at(""), sandbox.Search{Pattern: `^def \w$`, Include: "*.py"}), "[{src/a.py 1 def a} {src/deep/b.py 2 def b}] false")
		b.equal(b.grep(at(""), sandbox.Search{Pattern: "def", Limit: 1}), "[{c.txt 1 def c}] true")
		_, _, err := b.Grep(b.Context(), at(""), sandbox.Search{Pattern: "(?=x)"})
		b.fails(err, "RE2")
		_, _, err = b.Glob(b.Context(), at(""), "[", 0)
		b.fails(err, "glob")
	},
}
