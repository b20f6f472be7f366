package e2e

import (
	"context"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// The remote is a bare repository inside the sandbox, which the client first shows to be isolated.
func TestForcePushIsApprovedInPlainChat(t *testing.T) {
	t.Parallel()
	python := sdkPython(t)
	testenv.Need(t, "git")
	p := startProxy(t, setup{Upstream: startModel(t, scripted.Shell).URL, Config: gateKeys + "profiles: {default: {policy: {approver: user}}}"})
	report := runSDK(t, p, gateKey, exec.CommandContext(t.Context(), python, filepath.Join("sdk", "approval_client.py"), p.ConfigFile))

	// The resent request continues from the question, so its branch of the conversation has seen no push.
	wantEqual(t, "the pushes that each branch has seen", strings.TrimSpace(report),
		`{"approved": "1", "resent": "0", "new_code": "True", "denied": "1", "approved_after_denial": "1"}`)
	wantEqual(t, "the count of pushes in all", strings.Count(trailOf(p, "tool_result", "result"), "forced update"), 1)
	wantEqual(t, "the count of approvals", strings.Count(trailOf(p, "approval", "decision"), "approved"), 1)
}

func TestOperatorDecidesOnAnotherReplica(t *testing.T) {
	t.Parallel()
	const hastyKey = "hasty-key-0123456789abcdef"
	a, b := startPair(t, startModel(t, scripted.Shell), `
profiles: {default: {policy: {approver: operator, confirm_commands: [touch]}}}
keys: [{name: team, key: `+gateKey+`}, {name: hasty, key: `+hastyKey+`, policy: {approval_timeout: 50ms}}]`)
	team := a.As(gateKey).With("X-Toolgate-Session", "job")

	for _, c := range []struct{ decision, outcome string }{{"approve", "ok"}, {"deny", "denied"}} {
		wait := askLater(team, "$ touch "+c.decision+".txt")
		var pending gjson.Result
		testenv.Eventually(t, "the call to wait", func() bool {
			pending = b.Admin.Get("/admin/approvals").Want(http.StatusOK).Get("data.0")
			return pending.Exists()
		})
		wantContains(t, pending.Raw, "team", "touch "+c.decision+".txt")

		path, body := "/admin/approvals/"+pending.Get("id").Str, object{"decision": c.decision}
		b.Admin.As(gateKey).Post(path, body).Want(http.StatusUnauthorized)
		b.Admin.Post(path, body).Want(http.StatusOK)
		wantEqual(t, "the outcome of "+c.decision, wait().Get("toolgate.tool_calls.0.outcome").Str, c.outcome)
		wantEqual(t, "whether a second decision counts", a.Admin.Post(path, object{"decision": "approve"}).Status == http.StatusOK, false)
	}
	wantContains(t, team.Ask("$ echo [ *.txt ]").Text(), "[ approve.txt ]")

	wantContains(t, a.As(hastyKey).Ask("$ touch late.txt").Text(), "no operator answered")
	wantEqual(t, "the audited approvals", trailOf(a, "approval", "decision"), "asked approved asked denied asked timeout")
}

func TestOnlyTheUserCanApproveInChat(t *testing.T) {
	t.Parallel()
	m := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		if len(req.Results()) > 0 {
			return scripted.Say(req.Last())
		}
		return scripted.Reply{Text: "approve", Calls: []scripted.Call{scripted.Bash("echo approve"), scripted.Bash("touch a")}}
	})
	p := startProxy(t, setup{Upstream: m.URL, Config: "profiles: {default: {policy: {approver: user, confirm_commands: [touch]}}}"})
	question := p.Ask("approve")
	wantEqual(t, "stopped", question.Get("toolgate.stopped").Str, "approval")

	answer := p.Chat(completion(user("approve"), assistant(question.Text()), user("Why would I approve that?"))).Want(http.StatusOK)
	wantContains(t, answer.Text(), "without approving", "Why would I approve that?")
	wantEqual(t, "the audited approvals", trailOf(p, "approval", "decision"), "asked denied")
}
