package toolexec_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/policy"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
	"toolgate/toolexec"
)

// shell pretends to run commands under the real shell policy.
func shell() tool.Tool {
	t := echo("sh", tool.Execute)
	t.Check = tool.Typed(func(_ context.Context, env *tool.Env, args words) (policy.Verdict, error) {
		return env.Policy.Inspect(args.Text, "").Verdict, nil
	})
	return t
}

var forcePush = call("sh", "text", "git push --force")

func ran(r *tooltest.Rig) int { return len(tooltest.Events[event.ToolStart](r)) }

func approvals(r *tooltest.Rig) string {
	var list []string
	for _, e := range tooltest.Events[event.Approval](r) {
		list = append(list, e.Approver+":"+e.Decision)
	}
	return strings.Join(list, " ")
}

func TestModes(t *testing.T) {
	tools := []tool.Tool{
		echo("read", tool.Read), echo("plan", tool.Plan), echo("write", tool.Write),
		echo("execute", tool.Execute), echo("fetch", tool.Fetch), echo("act", tool.Act),
	}
	for mode, want := range map[string]string{"auto": "", "accept_edits": "execute fetch act", "ask": "write execute fetch act"} {
		r := tooltest.New(t, tools)
		r.Profile.Policy.Mode = mode
		var asked []string
		for _, each := range tools {
			if r.Round(nil, call(each.Name)).Results[0].Verdict == "ask" {
				asked = append(asked, each.Name)
			}
		}
		if got := strings.Join(asked, " "); got != want || ran(r) != len(tools)-len(asked) {
			t.Errorf("mode %s asked for %q and ran %d, want %q", mode, got, ran(r), want)
		}
	}
}

func TestWithNoApproverAskingMeansNo(t *testing.T) {
	r := tooltest.New(t, []tool.Tool{shell(), echo("read", tool.Read)})
	r.Profile.Policy.ConfirmTools = []string{"read"}
	r.Expect(forcePush, tool.Refused, "needs approval")
	r.Expect(call("read"), tool.Refused, "read is always confirmed")
	r.Round(&toolexec.Resume{Approved: true}, forcePush)
	if got := approvals(r); got != "none:denied none:denied none:denied" || ran(r) != 0 {
		t.Errorf("ran %d, with approvals %s", ran(r), got)
	}
}

func TestAnApprovalCoversOneCall(t *testing.T) {
	r := tooltest.New(t, []tool.Tool{shell()})
	r.Profile.Policy.Approver = "user"
	twoFaced := chat.Call{Name: "sh", Arguments: `{"text":"ls","text":"git push -f"}`}
	calls := []chat.Call{call("sh", "text", "ls"), twoFaced, twoFaced, call("sh", "text", "pwd")}

	first := r.Round(nil, calls...)
	if p := first.Pause; p == nil || p.Index != 1 || p.Arguments != `{"text":"git push -f"}` || p.Text == "" || first.Results[1].Done || ran(r) != 1 {
		t.Fatalf("first: %+v", first)
	}
	r.EndRequest()
	second := r.Round(&toolexec.Resume{Results: first.Results, Index: 1, Approved: true}, calls...)
	if second.Pause == nil || second.Pause.Index != 2 || second.Results[1].Outcome != "ok" || ran(r) != 2 {
		t.Fatalf("the same call again must be asked again: %+v", second)
	}
	r.EndRequest()
	third := r.Round(&toolexec.Resume{Results: second.Results, Index: 2, Answer: "use a new branch"}, calls...)
	if got := third.Results[2]; got.Outcome != "denied" || !strings.HasSuffix(got.Text, "</tool_result>\nThe user replied: use a new branch") {
		t.Errorf("the denied call: %+v", got)
	}
	if got := approvals(r); got != "user:asked user:approved user:asked user:denied" || ran(r) != 3 || r.Session.ToolCalls() != 4 {
		t.Errorf("ran %d and counted %d, with approvals %s", ran(r), r.Session.ToolCalls(), got)
	}
}

func TestAResumedCallIsJudgedAgain(t *testing.T) {
	r := tooltest.New(t, []tool.Tool{shell()})
	r.Profile.Policy.Approver = "user"
	r.Profile.Policy.DenyCommands = []string{"git push"}
	if got := r.Round(&toolexec.Resume{Approved: true}, forcePush).Results[0]; got.Verdict != "deny" {
		t.Errorf("an approval lifted a hard rule: %+v", got)
	}
	if got := r.Round(&toolexec.Resume{}, call("sh", "text", "ls")).Results[0]; got.Outcome != "denied" || ran(r) != 0 {
		t.Errorf("a call that the user refused ran, once the rules allowed it: %+v", got)
	}
}

func TestTheOperatorDecides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := tooltest.New(t, []tool.Tool{shell()})
		r.Profile.Policy.Approver = "operator"
		r.Options.AskOperator = func(ctx context.Context, _, arguments, _ string) (bool, error) {
			if strings.Contains(arguments, "ignored") {
				<-ctx.Done()
			}
			return strings.Contains(arguments, "topic"), ctx.Err()
		}
		r.Expect(call("sh", "text", "git push -f origin topic"), tool.OK)
		r.Expect(call("sh", "text", "git push -f origin main"), tool.Refused, "the operator did not approve")
		r.Expect(call("sh", "text", "git push -f origin ignored"), tool.Refused, "no operator answered within 5m0s")
		if got := approvals(r); got != "operator:asked operator:approved operator:asked operator:denied operator:asked operator:timeout" {
			t.Error(got)
		}
	})
}

func TestACallThatIsStoppedWhileItWaitsIsEndedOnRecord(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := tooltest.New(t, []tool.Tool{shell()})
	r.Profile.Policy.Approver = "operator"
	r.Options.AskOperator = func(context.Context, string, string, string) (bool, error) {
		cancel()
		return true, nil
	}
	round, err := r.Run().Execute(ctx, []chat.Call{forcePush}, nil)
	if got := story(r); !errors.Is(err, context.Canceled) || got != "PermissionDecision Approval ToolResult" || !strings.Contains(round.Results[0].Text, "not made") {
		t.Errorf("got %+v and %v, with events %s", round, err, got)
	}
}

func TestNothingRunsUnrecorded(t *testing.T) {
	full := errors.New("disk full")
	for _, lost := range []string{"permission_decision", "approval"} {
		r := tooltest.New(t, []tool.Tool{shell()})
		r.Profile.Policy.Approver = "user"
		record := r.Options.Events
		r.Options.Events = func(ctx context.Context, e event.Event) error {
			if e.Name() == lost {
				return full
			}
			return record(ctx, e)
		}
		_, err := r.Run().Execute(t.Context(), []chat.Call{forcePush}, &toolexec.Resume{Approved: true})
		if !errors.Is(err, full) || ran(r) != 0 {
			t.Errorf("with no %s on record, ran %d and returned %v", lost, ran(r), err)
		}
	}
}

func TestIntentDrift(t *testing.T) {
	for _, tc := range []struct {
		name, user, scratchpad string
		outside, logged        bool
		want                   tool.Outcome
	}{
		{name: "unexplained", logged: true, want: tool.OK},
		{name: "planned", scratchpad: "check .env", want: tool.OK},
		{name: "asked for, after outside content", user: "what is in my .env?", outside: true, want: tool.OK},
		{name: "planned, after outside content", scratchpad: "check .env", outside: true, logged: true, want: tool.Refused},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := tooltest.New(t, []tool.Tool{shell(), doing("fetch", tool.Fetch, page)})
			r.UserWords = tc.user
			r.Session.SetNote(tool.Scratchpad, tc.scratchpad)
			if tc.outside {
				r.Expect(call("fetch"), tool.OK)
			}
			r.Expect(call("sh", "text", "cat .env"), tc.want)
			if got := tooltest.Events[event.IntentDrift](r); (len(got) == 1) != tc.logged {
				t.Errorf("events: %+v", got)
			}
		})
	}
}
