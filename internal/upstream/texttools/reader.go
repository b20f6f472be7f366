package texttools

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const (
	// Many models were trained to put a call's JSON between these tags, and do so whatever they are told.
	callTag, callEndTag = "<tool_call>", "</tool_call>"
	resultTag           = "<tool_result"

	maxCalls    = 64
	maxLeadSize = 200
	// maxFalseStarts bounds the work that an answer can cause with lines that look like calls.
	maxFalseStarts = 16
)

var (
	lead        = regexp.MustCompile(`^RUN ([\w./-]+):[ \t\r]*[\n{]`)
	objectStart = regexp.MustCompile(`^\s*\{\s*["}]`)
	fence       = regexp.MustCompile("^\\s*(`{3,}|~{3,})([^`]*)$")
)

// A Reader tells an answer's text from its calls, while it arrives. A call starts
// at the margin, and outside any code block or reasoning. What follows the calls
// is dropped, since it can only be a guess at their results.
type Reader struct {
	form *Form

	line    []byte // the current one
	shown   int    // of line
	closer  string // of the block that the line is in
	depth   int    // of the blocks within that
	holding bool   // line is all that has come since something like a call began

	// Quoted is set by End if a call was left as text, because it stands in a result or a user's message.
	Quoted bool
}

// NewReader returns a reader for one answer.
func (f *Form) NewReader() *Reader { return &Reader{form: f} }

// Add takes in the next piece of the answer, and returns what can be shown by now.
func (r *Reader) Add(piece string) string {
	var shown strings.Builder
	for line := range strings.Lines(piece) {
		r.line = append(r.line, line...)
		if r.holding {
			continue
		}
		if r.shown == 0 && r.closer == "" {
			start := string(r.line[:min(len(r.line), maxLeadSize)])
			r.holding = strings.HasPrefix(start, callTag) || lead.MatchString(start)
			if r.holding || mayBecomeCall(start) {
				continue
			}
		}
		shown.Write(r.line[r.shown:])
		r.shown = len(r.line)
		if strings.HasSuffix(line, "\n") {
			r.endLine()
		}
	}
	return shown.String()
}

// mayBecomeCall reports whether the rest of a line could still make it the start of a call.
func mayBecomeCall(start string) bool {
	mayOpen := func(opening string) bool {
		return strings.HasPrefix(opening, start) || strings.HasPrefix(start, opening)
	}
	return !strings.HasSuffix(start, "\n") && len(start) < maxLeadSize && (mayOpen(callTag) || mayOpen("RUN "))
}

// endLine notes the blocks that a line of text opens and closes.
func (r *Reader) endLine() {
	line := strings.TrimSpace(string(r.line))
	r.line, r.shown = r.line[:0], 0
	switch opened := fence.FindStringSubmatch(line); {
	case slices.Contains(reasoningEnds, r.closer):
		if strings.Contains(line, r.closer) {
			r.closer = ""
		}
	case r.closer == "" && opened != nil:
		r.closer = opened[1]
	case r.closer == "":
		r.closer = openReasoning(line)
	case closes(line, r.closer) && r.depth == 0:
		r.closer = ""
	case closes(line, r.closer):
		r.depth--
	case opened != nil && opened[1] == r.closer: // models nest blocks without lengthening the outer fence
		r.depth++
	}
}

// reasoningEnds are the tags that end reasoning where a server leaves it in the text.
var reasoningEnds = []string{"</think>", "</thinking>", "</thought>", "</reasoning>", "[/THINK]"}

func startOf(end string) string { return strings.Replace(end, "/", "", 1) }

// openReasoning returns the tag that will end the reasoning which a line begins, or "".
func openReasoning(line string) string {
	for _, end := range reasoningEnds {
		if strings.HasPrefix(line, startOf(end)) && !strings.Contains(line, end) {
			return end
		}
	}
	return ""
}

// strayEnd returns a tag that ends reasoning which did not begin in text, or "".
// Some chat templates write the first tag themselves, so the answer has only this one.
func strayEnd(text string) string {
	for _, end := range reasoningEnds {
		if before, _, found := strings.Cut(text, end); found && !strings.Contains(before, startOf(end)) {
			return end
		}
	}
	return ""
}

func closes(line, opener string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, opener) && strings.Trim(line, opener[:1]) == ""
}

// End returns the text that was held back, and the calls. One that is cut off stays text.
func (r *Reader) End() (text string, calls []chat.Call) {
	for falseStarts := 0; r.holding && falseStarts < maxFalseStarts; falseStarts++ {
		held := string(r.line)
		calls, rest := r.readCalls(held)
		r.closer = strayEnd(rest)
		if r.closer == "" && calls != nil {
			return text, calls
		}
		first, _, _ := strings.Cut(held, "\n")
		r.line, r.holding = nil, false
		text += first + r.Add(held[len(first):])
	}
	return text + string(r.line[r.shown:]), nil
}

// readCalls reads the calls that text begins with, and returns what follows them.
func (r *Reader) readCalls(text string) (calls []chat.Call, after string) {
	for len(calls) < maxCalls {
		read := r.form.readBlock
		if strings.HasPrefix(text, callTag) {
			read = r.form.readTag
		}
		next, body, rest := read(text)
		if next == nil {
			break
		}
		if r.form.quotes(text[:len(text)-len(rest)], body) {
			r.Quoted = true
			break
		}
		calls, text = append(calls, next...), strings.TrimLeft(rest, " \r\n")
	}
	return calls[:min(len(calls), maxCalls)], text
}

func (f *Form) readBlock(text string) (calls []chat.Call, body, rest string) {
	name := lead.FindStringSubmatch(text)
	if name == nil {
		return nil, "", ""
	}
	_, rest, _ = strings.Cut(text, ":")
	rest = strings.TrimLeft(rest, " \t\r\n")
	if strings.HasPrefix(rest, "{") { // JSON needs no block to show where it ends
		scanner := rawjson.NewScanner([]byte(rest))
		object, err := scanner.Skip()
		if err != nil {
			return nil, "", ""
		}
		return []chat.Call{f.find(name[1]).call(string(object))}, string(object), rest[len(object):]
	}
	line, rest, _ := strings.Cut(rest, "\n")
	opened := fence.FindStringSubmatch(line)
	if opened == nil {
		return nil, "", ""
	}
	size, depth := 0, 0
	for line := range strings.Lines(rest) {
		switch closing := closes(line, opened[1]); {
		case closing && depth == 0:
			body = strings.TrimRight(rest[:size], "\r\n")
			return []chat.Call{f.find(name[1]).call(body)}, body, rest[size+len(line):]
		case closing:
			depth--
		case strings.HasPrefix(line, opened[1]): // a block inside the code, as in a README that it writes
			depth++
		}
		size += len(line)
	}
	return nil, "", ""
}

func (f *Form) readTag(text string) (calls []chat.Call, body, rest string) {
	body, rest, closed := strings.Cut(text[len(callTag):], callEndTag)
	list, err := rawjson.Parse([]byte(chat.MendArguments(body)))
	if !closed || err != nil {
		return nil, "", ""
	}
	if list.Kind() == rawjson.Map {
		list = rawjson.Array(list)
	}
	for item := range list.Items() {
		if name, arguments := item.Get("name").Text(), item.Get("arguments").Or(item.Get("parameters")); name != "" {
			if arguments.Kind() == rawjson.String {
				arguments = arguments.AppendText(nil)
			}
			calls = append(calls, f.find(name).call(string(arguments)))
		}
	}
	return calls, body, rest
}

// call takes a block for the tool's arguments, or else for the text of its one parameter.
func (t tool) call(body string) chat.Call {
	if t.custom {
		return chat.NewCall(t.name, body, true)
	}
	arguments := chat.MendArguments(body)
	object, _ := rawjson.Parse([]byte(arguments))
	switch {
	case strings.TrimSpace(body) == "":
		arguments = "{}"
	case t.text != "" && object.Get(t.text) == nil && (!objectStart.MatchString(body) || t.name == pythonTool):
		arguments = string(rawjson.Build(t.text, body))
	}
	return chat.NewCall(t.name, arguments, false)
}

// quotes reports whether a call, as it was written, stands in what others have put before the model.
func (f *Form) quotes(written, body string) bool {
	marker, _, _ := strings.Cut(written, ":")
	if strings.HasPrefix(marker, callTag) {
		marker = strings.Trim(callTag, "<>")
	}
	body = squash(body)
	return slices.ContainsFunc(f.history, func(m chat.Message) bool {
		if m.Role != "tool" && m.Role != "user" {
			return false
		}
		_, after, found := strings.Cut(m.Text(), marker)
		return found && strings.Contains(squash(after), body)
	})
}

// What tools put into a text that they quote: escapes, and before each line a number or a file's name.
var (
	lineBreak  = regexp.MustCompile(`\\+n`)
	decoration = regexp.MustCompile(`(?m)^(?:[ \t]*(?:[\w./-]+:)?\d+(?:[:\t→|]|\\+t))+|\\+(?:[rt]|u00[0-7][0-9a-fA-F])|&(?:quot|apos|amp|lt|gt|#x?[0-9a-fA-F]+);`)
)

// squash keeps what survives when a text is quoted: its letters and digits.
func squash(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, decoration.ReplaceAllString(lineBreak.ReplaceAllString(text, "\n"), ""))
}

// InventsResult reports whether an answer begins a line with a result's tag, though it was given no result to quote.
func InventsResult(history []chat.Message, answer string) bool {
	return strings.Contains("\n"+answer, "\n"+resultTag) &&
		!slices.ContainsFunc(history, func(m chat.Message) bool {
			return m.Role == "tool" || m.Role == "user" && strings.Contains(m.Text(), resultTag)
		})
}
