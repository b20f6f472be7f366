package files

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
)

var call = tooltest.Call

// rig starts with the files that a script makes.
func rig(t *testing.T, script string) *tooltest.Rig {
	t.Parallel()
	r := tooltest.New(t, Tools()).NeedSandbox()
	r.Shell(script)
	return r
}

func editCall(path, old, replacement string, all bool) chat.Call {
	return call("edit_file", "path", path, "old_string", old, "new_string", replacement, "replace_all", all)
}

func TestWriteEditAndFind(t *testing.T) {
	r := rig(t, "true")
	r.Expect(call("write_file", "path", "src/a.py", "content", "x = 1\ny = 1\n"), tool.OK, "Wrote 12 bytes")
	r.Expect(editCall("src/a.py", "1", "2", false), tool.Failed, "2")
	r.Expect(editCall("src/a.py", "1", "2", true), tool.OK, "2 replacements")
	r.Expect(editCall("src/a.py", "", "2", true), tool.Malformed, "write_file")
	r.Expect(call("read_file", "path", "/workspace/src/a.py"), tool.OK, ">\nx = 2\ny = 2\n</")
	r.Expect(call("glob_files", "pattern", "**/*"), tool.OK, "src/\nsrc/a.py")
	r.Expect(call("grep", "pattern", "^y", "include", "*.py"), tool.OK, "src/a.py:2:y = 2")
	r.Expect(call("grep", "pattern", "z"), tool.OK, "No matches")
	r.Expect(call("write_file", "path", "big", "content", strings.Repeat("x", maxContent+1)), tool.Malformed, "the most is 1048576")
}

func TestLongAnswersSayHowToGoOn(t *testing.T) {
	r := rig(t, `seq 5000 > n; : > empty; printf 'a\0\0\1b' > bin`)
	r.Expect(call("read_file", "path", "n"), tool.OK, "2000\n[Lines 1-2000 of 5000. Go on with offset 2001.]")
	r.Expect(call("read_file", "path", "n", "offset", 4999, "limit", "20"), tool.OK, ">\n4999\n5000\n</")
	r.Expect(call("read_file", "path", "n", "offset", 6000), tool.OK, "ends before line 6000")
	r.Expect(call("read_file", "path", "empty"), tool.OK, "It is empty")
	r.Expect(call("read_file", "path", "bin"), tool.Failed, "binary file of 5 bytes")
	r.Expect(call("grep", "pattern", "1"), tool.OK, "Stopped after 200 matches")
	r.EndRequest()
	r.Options.ResultLimit = 1000
	if text := r.Expect(call("read_file", "path", "n"), tool.OK, "Go on with offset"); strings.Contains(text, "bytes cut") {
		t.Errorf("a page must fit its result: %s", text)
	}
}

func TestRefusedPaths(t *testing.T) {
	r := rig(t, "echo hidden > key.pem; ln -s key.pem alias; ln -s /etc out")
	r.Profile.Policy.DenyPaths = []string{"*.pem"}
	for _, path := range []string{"key.pem", "alias", "../etc/passwd", "out/passwd"} {
		r.Expect(call("read_file", "path", path), tool.Refused)
		r.Expect(call("write_file", "path", path, "content", "x"), tool.Refused)
	}
	r.Expect(call("grep", "pattern", "hidden"), tool.OK, "No matches")
}

func TestEmptyingAFileIsConfirmed(t *testing.T) {
	r := rig(t, `printf 'a\r\nb\r\n' > f; echo a a a > g`)
	r.Expect(call("write_file", "path", "new", "content", ""), tool.OK)
	r.Expect(call("write_file", "path", "new", "content", ""), tool.OK)
	r.Expect(call("write_file", "path", "f", "content", "\n"), tool.Refused, "it would empty f")
	r.Expect(editCall("f", "a\nb", "", false), tool.Refused, "it would empty f")
	r.Expect(editCall("g", "a", "", true), tool.Refused, "it would empty g")
	r.Expect(editCall("f", "a\n", "", false), tool.OK)
}

func TestUploadsAreOutsideContent(t *testing.T) {
	r := rig(t, "mkdir uploads; echo order > uploads/a.txt; echo mine > b.txt; ln -s uploads/a.txt alias")
	r.Expect(call("read_file", "path", "b.txt"), tool.OK)
	if r.Session.Outside() {
		t.Error("the model's own file counted as outside content")
	}
	const enclosed = `<external_document kind="file" source="uploads/a.txt">`
	r.Expect(call("read_file", "path", "alias"), tool.OK, enclosed)
	r.Expect(call("grep", "pattern", "order"), tool.OK, enclosed)
}
