package terminal

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
)

func rig(t *testing.T) *tooltest.Rig {
	t.Parallel()
	return tooltest.New(t, Tools(nil)).NeedSandbox()
}

func bash(command string) chat.Call { return tooltest.Call("run_bash", "command", command) }

func TestResults(t *testing.T) {
	r := rig(t)
	r.Expect(bash("printf oops >&2; exit 3"), tool.Failed, "oops\n[exit status 3]")
	if got := tooltest.Events[event.ToolResult](r)[0]; *got.ExitStatus != 3 || got.Sandbox == "" {
		t.Errorf("event: %+v", got)
	}
	r.Expect(bash("true"), tool.OK, "(no output)")
	r.Expect(bash(" "), tool.Malformed, "empty")
	r.Expect(bash(strings.Repeat(":", maxCommand+1)), tool.Malformed, "the most is 16384")
	if text := r.Expect(bash("seq 100000; exit 1"), tool.Failed, "\n1\n2\n", "100000\n[exit status 1]", "/tmp/output-"); strings.Contains(text, "bytes cut") {
		t.Error("the output was cut a second time, which could lose the name of its file")
	}
}

func TestATimeoutKeepsTheOutputSoFar(t *testing.T) {
	r := rig(t)
	r.Expect(tooltest.Call("run_bash", "command", "echo begun; sleep 999", "timeout_seconds", "2"), tool.TimedOut, "begun", "after 2s", "Do not repeat")
	r.Expect(tooltest.Call("run_bash", "command", "echo next", "timeout_seconds", 1e18), tool.OK, "next")
}

func TestEmptyingAFileIsConfirmed(t *testing.T) {
	r := rig(t)
	r.Expect(bash("mkdir sub; echo data > sub/a.log; cd sub"), tool.OK)
	r.Expect(bash(": > new.log; : > new.log; : > /tmp/scratch"), tool.OK)
	r.Expect(bash(": > a.log"), tool.Refused, "it would empty sub/a.log")
	r.Expect(bash("truncate -s 0 *.log"), tool.Refused, "it would empty sub/a.log")
	r.Expect(bash("cat a.log"), tool.OK, "data")
}

func TestOutputThatMayComeFromAnUploadIsOutsideContent(t *testing.T) {
	r := rig(t)
	r.Expect(bash("mkdir uploads; echo hi | tee uploads/a"), tool.OK, `<external_document kind="file"`)
}
