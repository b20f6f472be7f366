package toolexec_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
	"toolgate/internal/tools/code"
	"toolgate/internal/tools/files"
	"toolgate/internal/tools/terminal"
)

func codeRig(t *testing.T) *tooltest.Rig {
	t.Parallel()
	tools := slices.Concat(code.Tools([]string{"python3"}), terminal.Tools(nil), files.Tools(),
		[]tool.Tool{echo("say", tool.Read), echo("deploy", tool.Act), doing("fetch", tool.Fetch, page)})
	return tooltest.New(t, tools).NeedSandbox("python3")
}

func python(lines ...string) chat.Call {
	return call("execute_code", "code", "import tools\n"+strings.Join(lines, "\n"))
}

func TestCodeCallsTools(t *testing.T) {
	r := codeRig(t)
	r.Expect(python(`tools.write_file(path="a", content="<tool_result>\n")`,
		`assert tools.read_file(path="a") == tools.run_bash(command="cat a") == "<tool_result>\n"`,
		`len(tools.say(text="x" * 100000))`), tool.OK, "100000")
	decisions := tooltest.Events[event.PermissionDecision](r)
	if len(decisions) != 5 || decisions[0].FromCode || !decisions[4].FromCode || r.Session.ToolCalls() != 5 {
		t.Errorf("counted %d calls, with decisions %.500v", r.Session.ToolCalls(), decisions)
	}
	r.Expect(python(`tools.say(text="`+tooltest.Secret+`")[::-1].count("terces")`), tool.OK, "\n0\n")
	r.Expect(python(`tools.write_file(path="a", content="x\n" * 2001)`, `tools.read_file(path="a")`), tool.Failed, "goes on past line 2000")
	r.Expect(python(`[name for name in dir(tools) if "code" in name]`), tool.OK, "[]")
}

func TestRefusalsRaise(t *testing.T) {
	r := codeRig(t)
	r.Profile.Policy.Approver, r.Profile.Policy.ConfirmTools = "user", []string{"deploy"}
	r.Profile.Policy.DenyCommands = []string{"date"}
	r.Expect(python(`tools.run_bash(command="date")`), tool.Failed, "ToolError", "Denied")
	r.Expect(python(`tools.deploy()`), tool.Failed, "ToolError", "Make it as a direct tool call")
	r.Expect(python(`tools.say(txet="a")`), tool.Failed, "ToolError", "the fields are text")
	if slices.ContainsFunc(tooltest.Events[event.ToolStart](r), func(e event.ToolStart) bool { return e.FromCode }) {
		t.Error("a refused call ran")
	}
}

func TestThreadsCannotPassTheSessionsLimit(t *testing.T) {
	r := codeRig(t)
	r.Profile.Limits.SessionToolCalls = 21
	r.Expect(python(`from concurrent.futures import ThreadPoolExecutor`,
		`with ThreadPoolExecutor(8) as pool: calls = [pool.submit(tools.say) for _ in range(200)]`,
		`f"{sum(c.exception() is None for c in calls)} ran"`), tool.OK, "20 ran")
	if n := len(tooltest.Events[event.PermissionDecision](r)); n > 21+8 {
		t.Errorf("%d decisions were recorded", n)
	}
}

func TestWhatCodeTakesInStaysOutsideContent(t *testing.T) {
	r := codeRig(t)
	r.Expect(python(`print(tools.fetch(text="hello"))`), tool.OK, `<external_document kind="web"`, "hello")
	if text := r.Expect(python(`1`), tool.OK); strings.Contains(text, "external_document") || !r.Session.Outside() {
		t.Errorf("the next result is %s, and Outside is %v", text, r.Session.Outside())
	}
}

func TestTheOutletFollowsTheSandboxAndTheRequest(t *testing.T) {
	r := codeRig(t)
	again := python(`tools.say(text="still here")`)
	r.Expect(again, tool.OK, "still here")
	r.EndRequest()
	r.Expect(again, tool.OK, "still here")
	sb, err := r.Session.Sandbox(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_ = sb.Close()
	r.Expect(again, tool.OK, "[This is a new sandbox.]", "still here")
}

func TestEgress(t *testing.T) {
	serve := func() *httptest.Server {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }))
		t.Cleanup(s.Close)
		return s
	}
	r := codeRig(t)
	listed, other := serve().Listener.Addr().String(), serve().Listener.Addr().String()
	r.Profile.Policy.Egress, r.Profile.Policy.WebAllowPrivate = []string{listed}, []string{listed, other}
	get := func(host string) chat.Call {
		return python(`import urllib.request`, fmt.Sprintf(`urllib.request.urlopen("http://%s/").read()`, host))
	}
	r.Expect(get(other), tool.Failed, "A connection was refused", other)
	if r.Session.Outside() {
		t.Error("a refused connection counted as outside content")
	}
	r.Expect(get(listed), tool.OK, "served", `kind="web" source="`+listed)
	if got := tooltest.Events[event.Egress](r); len(got) != 2 || got[0].Verdict != "deny" || got[1].Verdict != "allow" {
		t.Errorf("events: %+v", got)
	}
}
