package policy

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Text that only a real run would reveal is stood in for by a private-use
// character. The parser takes it for a letter, so it survives `sh -c`.
const (
	unknown    = "\uE000"
	downloaded = "\uE001" // unknown, and from the network
	decoded    = "\uE002" // unknown, and out of an encoding that hides it
	piped      = "\uE003" // starts the name of a <(...) file; its content follows

	home = "/home/~" // stands for the home folder, wherever that is
)

func isKnown(text string) bool { return !strings.ContainsAny(text, unknown+downloaded+decoded+piped) }

// origin returns the mark of downloaded or decoded text, if there is any in text.
func origin(text string) string {
	for _, mark := range []string{downloaded, decoded} {
		if strings.Contains(text, mark) {
			return mark
		}
	}
	return ""
}

var unmark = strings.NewReplacer(unknown, "…", downloaded, "…", decoded, "…", piped, "…", home, "~")

// show makes a word fit for a reason.
func show(word string) string {
	const maxRunes = 60
	runes := []rune(strings.Join(strings.Fields(unmark.Replace(word)), " "))
	if len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "…"
	}
	return string(runes)
}

// An expansion collects the fields of one word.
type expansion struct {
	fields  []string
	current strings.Builder
	open    bool
}

func (e *expansion) add(text string) {
	e.current.WriteString(text)
	e.open = true
}

func (e *expansion) endField() {
	if e.open {
		e.fields = append(e.fields, e.current.String())
	}
	e.current.Reset()
	e.open = false
}

// addValue adds the value of a variable or a substitution, which is split unless it is quoted.
func (e *expansion) addValue(text string, quoted bool) {
	if quoted {
		e.add(text)
		return
	}
	for _, r := range text {
		if r == ' ' || r == '\t' || r == '\n' {
			e.endField()
		} else {
			e.add(string(r))
		}
	}
}

// fields expands words into arguments. Globs stay as they are.
func (s *shell) fields(words []*syntax.Word) []string {
	var e expansion
	for _, word := range words {
		for _, choice := range braceChoices(word) {
			s.expand(&e, choice.Parts, false)
			e.endField()
		}
	}
	return e.fields
}

// braceChoices returns the first of the words that braces stand for, enough for any list that is typed out.
func braceChoices(word *syntax.Word) []*syntax.Word {
	const maxChoices = 64
	split := *word
	if !syntax.SplitBraces(&split) {
		return []*syntax.Word{word}
	}
	var choices []*syntax.Word
	for choice, err := range expand.BracesSeq(nil, &split) {
		if err != nil || len(choices) == maxChoices {
			return append(choices, word)
		}
		choices = append(choices, choice)
	}
	return choices
}

// text expands a word that is not split, such as the value in an assignment.
func (s *shell) text(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var e expansion
	for i, part := range word.Parts {
		_, literal := part.(*syntax.Lit)
		s.expand(&e, word.Parts[i:i+1], !literal)
	}
	e.endField()
	return strings.Join(e.fields, " ")
}

func (s *shell) expand(e *expansion, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		if !s.spend(stepWork) {
			return
		}
		switch part := part.(type) {
		case *syntax.Lit:
			s.spend(len(part.Value))
			e.add(s.literal(part.Value, quoted, !e.open))
		case *syntax.SglQuoted:
			s.spend(len(part.Value))
			e.add(singleQuoted(part))
		case *syntax.DblQuoted:
			e.open = e.open || len(part.Parts) == 0
			s.expand(e, part.Parts, true)
		case *syntax.ParamExp:
			for i, value := range s.parameter(part) {
				if i > 0 {
					e.endField()
				}
				s.spend(stepWork + len(value))
				e.addValue(value, quoted)
			}
		case *syntax.CmdSubst:
			e.addValue(s.substitute(part.Stmts), quoted)
		case *syntax.ProcSubst:
			e.add(piped + s.substitute(part.Stmts))
		default:
			e.add(s.scan(part))
		}
	}
}

// literal takes out the backslashes that quote, and expands a leading tilde.
func (s *shell) literal(text string, quoted, first bool) string {
	var out strings.Builder
	if first && !quoted && strings.HasPrefix(text, "~") {
		user, _, _ := strings.Cut(text, "/")
		text = text[len(user):]
		if user == "~+" {
			out.WriteString(s.dir)
		} else {
			out.WriteString(home)
		}
	}
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func singleQuoted(part *syntax.SglQuoted) string {
	if !part.Dollar {
		return part.Value
	}
	return unescape(part.Value)
}

// unescape decodes \n, \x41 and the like.
func unescape(text string) string {
	word := &syntax.Word{Parts: []syntax.WordPart{&syntax.SglQuoted{Dollar: true, Value: text}}}
	plain, err := expand.Literal(&expand.Config{}, word)
	if err != nil {
		return unknown
	}
	return plain
}

func (s *shell) substitute(stmts []*syntax.Stmt) string {
	defer s.subshell()()
	return strings.TrimRight(s.list(stmts), "\n")
}
