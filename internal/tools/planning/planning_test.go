package planning

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
	"toolgate/toolexec"
)

var call = tooltest.Call

func TestNotesAreReadWhenCalledBare(t *testing.T) {
	r := tooltest.New(t, Tools())
	r.Expect(call("todo"), tool.OK, "empty")
	r.Expect(call("todo", "items", []any{map[string]string{"content": "read\nit", "status": "completed"}, "mend it"}), tool.OK)
	r.Expect(call("scratchpad", "content", "the fault is in a.py"), tool.OK)
	r.EndRequest()
	r.Expect(call("todo"), tool.OK, "- [x] read it\n- [ ] mend it")
	r.Expect(call("scratchpad"), tool.OK, "a.py")
	r.Expect(call("todo", "items", []any{}), tool.OK, "empty")
	r.Expect(call("scratchpad", "content", ""), tool.OK)
	r.Expect(call("scratchpad"), tool.OK, "empty")
}

func TestAQuestionWaitsForItsAnswer(t *testing.T) {
	r := tooltest.New(t, Tools())
	r.Expect(call("ask_question", "question", " "), tool.Malformed, "empty")
	calls := []chat.Call{call("todo"), call("ask_question", "question", "Which branch?"), call("todo")}
	first := r.Round(nil, calls...)
	if p := first.Pause; p == nil || *p != (toolexec.Pause{Index: 1, Question: true, Text: "Which branch?"}) || first.Results[2].Done {
		t.Fatalf("got %+v", first)
	}
	second := r.Round(&toolexec.Resume{Results: first.Results, Index: 1, Answer: "100% main"}, calls...)
	if second.Pause != nil || !strings.Contains(second.Results[1].Text, "100% main") || !second.Results[2].Done {
		t.Errorf("got %+v", second)
	}
}
