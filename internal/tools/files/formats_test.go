package files

import (
	"fmt"
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
	"toolgate/internal/tools/code"
	"toolgate/internal/tools/terminal"
)

func allTools() []tool.Tool {
	return append(append(Tools(), terminal.Tools(nil)...), code.Tools([]string{"python3"})...)
}

func python(source string) chat.Call { return call("execute_code", "code", source) }

// hex spells bytes as od does, and put makes a file of them.
func hex(raw string) string { return fmt.Sprintf("%x", raw) }

func put(r *tooltest.Rig, name, raw string) {
	var escaped strings.Builder
	for _, b := range []byte(raw) {
		fmt.Fprintf(&escaped, `\%03o`, b)
	}
	r.Shell(fmt.Sprintf("printf '%s' > %s", escaped.String(), name))
}

func stored(r *tooltest.Rig, name string) string {
	return r.Shell("od -An -v -tx1 " + name + " | tr -d ' \n'")
}

func TestEveryToolReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, allTools()).NeedSandbox("python3")
	for _, c := range []struct{ raw, text, word, encoding string }{
		{"Name;Ort\r\nM\xfcller;K\xf6ln\r\nOslo;1\r\n", "Name;Ort\nMüller;Köln\nOslo;1", "Müller", "windows-1252"},
		{"\xd0\xd5\xc3\xfb,n\n\xb1\xb1\xbe\xa9,2\nOslo,1", "姓名,n\n北京,2\nOslo,1", "北京", "GB18030"},
		{"town,n\rTurku,5%\rOslo,3%\r", "town,n\nTurku,5%\nOslo,3%", "Turku", ""},
		{"\xef\xbb\xbfa,b\r\nTurku,5\r\nOslo,3\r\n", "a,b\nTurku,5\nOslo,3", "Turku", ""},
		{"\xff\xfea\x00\r\x00\n\x00\xe9\x00\r\x00\n\x00O\x00s\x00l\x00o\x00", "a\né\nOslo", "é", "UTF-16LE"},
		{"mixed\r\nTurku\nOslo\r\nends\n", "mixed\nTurku\nOslo\nends", "Turku", ""},
		{"a\nre\u0301sume\u0301\nOslo\n", "re\u0301sume\u0301", "résumé", ""},
		{"one\x00two\nTurku\nOslo\n", "two\nTurku\nOslo", "Turku", ""},
		{"a\nTurku " + strings.Repeat("long ", 1500) + "\nOslo", strings.Repeat("long ", 1500) + "\nOslo", "Turku", ""},
	} {
		put(r, "f", c.raw)
		r.Expect(call("read_file", "path", "f"), tool.OK, c.text, c.encoding)
		r.Expect(call("run_bash", "command", "cat f"), tool.OK, c.text, c.encoding)
		r.Expect(call("grep", "pattern", c.word), tool.OK, "f:2:"+c.word)

		changed := strings.NewReplacer("Oslo", "Bern", "O\x00s\x00l\x00o", "B\x00e\x00r\x00n").Replace(c.raw)
		r.Expect(python(`import tools; tools.write_file(path="f", content=tools.read_file(path="f").replace("Oslo", "Bern"))`), tool.OK)
		if got := stored(r, "f"); got != hex(changed) {
			t.Errorf("%.100q was written back as %.200s", c.raw, got)
		}
		r.Expect(editCall("f", "Bern", "Oslo", false), tool.OK)
		if got := stored(r, "f"); got != hex(c.raw) {
			t.Errorf("%.100q was edited to %.200s", c.raw, got)
		}
		r.Expect(editCall("f", c.word, "x", false), tool.OK)
	}
}

func TestAnEditKeepsTheEncodingOrChangesNothing(t *testing.T) {
	r := rig(t, `{ seq 30000; printf 'M\374ller\n'; } > late; printf 'a\rb\r' > mac`)
	r.Expect(editCall("late", "Müller", "Größe", false), tool.OK)
	r.Expect(editCall("late", "Größe", "北京", false), tool.Failed, "unchanged", "windows-1252")
	r.Expect(call("write_file", "path", "late", "content", "北京"), tool.Failed, "unchanged", "windows-1252")
	r.Expect(editCall("mac", "a\nb", "1\n2\n3", false), tool.OK)
	r.Shell("tail -n1 late > last")
	if got := stored(r, "last") + stored(r, "mac"); got != hex("Gr\xf6\xdfe\n1\r2\r3\r") {
		t.Errorf("got %s", got)
	}
}

func TestWhatWasOnlyShownIsNotWrittenBack(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, allTools()).NeedSandbox("python3")
	r.Options.ResultLimit = 2000
	for raw, complaint := range map[string]string{
		"key = " + tooltest.Secret:            "stands for a secret",
		"</tool_result>":                      "how it was shown",
		`"<\/tool_result>"`:                   "how it was shown",
		"Go on with offset 2\n</tool_result>": "how it was shown",
		"Köln é \xff":                         "would be lost",
		strings.Repeat("x", 3000):             "how it was shown",
		strings.Repeat("x\n", 3000):           "how it was shown",
	} {
		put(r, "f", raw)
		shown := r.Expect(call("read_file", "path", "f"), tool.OK)
		shown = shown[strings.Index(shown, "\n")+1 : strings.LastIndex(shown, "\n")]
		r.Expect(call("write_file", "path", "f", "content", shown), tool.Failed, complaint)
		r.Round(nil, python(`import tools; tools.write_file(path="f", content=tools.read_file(path="f"))`))
		if stored(r, "f") != hex(raw) {
			t.Errorf("%.40q was damaged", raw)
		}
	}
	put(r, "g", tooltest.Secret)
	r.Expect(python(`import tools; text = tools.read_file(path="g"); open("g", "w").write(text)`), tool.Failed, "has a secret")
	r.Expect(call("write_file", "path", "new", "content", "the key is [REDACTED]"), tool.OK)
}

func TestDoubledCRsAreWrittenBack(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, allTools()).NeedSandbox("python3")
	put(r, "f", "a,b\r\r\nOslo,3\r\r\nend")
	r.Expect(python(`import tools; tools.write_file(path="f", content=tools.read_file(path="f").replace("Oslo", "Bern"))`), tool.OK)
	if got := stored(r, "f"); got != hex("a,b\r\r\nBern,3\r\r\nend") {
		t.Errorf("got %s", got)
	}
}

func TestALineLongerThanAPageCanBeReadToItsEnd(t *testing.T) {
	r := rig(t, `{ echo first; for i in $(seq 300); do printf 'é%03d' $i; done; printf '\nlast\n'; } > f`)
	r.Options.ResultLimit = 1400
	r.Expect(call("read_file", "path", "f"), tool.OK, "first\n[Lines 1-1 of 3. Go on with offset 2.]")
	r.Expect(call("read_file", "path", "f", "offset", 2), tool.OK, "é203 [... cut", "Go on with offset 2 and column 1015.")
	r.Expect(call("read_file", "path", "f", "offset", 2, "column", 1015), tool.OK, ">\né204", "é300\nlast")
}

const makeDocuments = `
import datetime, docx, openpyxl, pptx
from reportlab.pdfgen.canvas import Canvas
pdf = Canvas("a.pdf"); pdf.drawString(50, 700, "Größe one"); pdf.showPage(); pdf.showPage(); pdf.save()
word = docx.Document(); word.add_paragraph("Größe ").add_run("two").bold = True
row = word.add_table(1, 2).rows[0]; row.cells[0].text, row.cells[1].text = "left", "right"
word.sections[0].footer.paragraphs[0].text = "small print"; word.save("a.docx")
book = openpyxl.Workbook(); book.active.append(["Größe, three", 1.5, datetime.date(2024, 2, 1), "=B1*2"]); book.create_sheet("Second").append([7]); book.save("A.XLSX")
deck = pptx.Presentation(); slide = deck.slides.add_slide(deck.slide_layouts[0]); slide.shapes.title.text = "Größe four"
slide.notes_slide.notes_text_frame.text = "say this"; deck.save("a.pptx")
open("broken.pdf", "w").write("%PDF-1.4 and no more")`

func TestDocumentsAreReadAsText(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, allTools()).NeedPackages()
	r.Expect(python(makeDocuments), tool.OK)
	for name, text := range map[string]string{
		"a.pdf":  "[page 1]\nGröße one\n[page 2]\n[no text here",
		"a.docx": "Größe two\nleft | right\n[footer]\nsmall print",
		"A.XLSX": "[sheet Sheet]\n\"Größe, three\",1.5,2024-02-01,=B1*2\n[sheet Second]\n7",
		"a.pptx": "[slide 1]\nGröße four\n",
	} {
		r.Expect(call("read_file", "path", name), tool.OK, text)
		r.Expect(call("grep", "pattern", "Größe", "path", name), tool.OK, name+":")
		r.Expect(call("write_file", "path", name, "content", text), tool.Failed, "it is a document")
		r.Expect(editCall(name, "Größe", "x", false), tool.Failed, "it is a document")
	}
	r.Expect(call("read_file", "path", "broken.pdf"), tool.Failed, "pdf document whose text cannot be read")
	r.Expect(call("grep", "pattern", "x", "path", "broken.pdf"), tool.Failed, "was not searched")
}

func TestADocumentThatCannotBeReadNamesWhatWould(t *testing.T) {
	r := rig(t, `printf '\320\317\021\340\0\0' > old.xls`)
	r.Expect(call("read_file", "path", "old.xls"), tool.Failed, "xlrd", "toolgate sandbox install")
}
