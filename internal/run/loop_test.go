package run

import (
	"fmt"
	"testing"
	"time"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/chat"
	"toolgate/internal/config"
)

const s = time.Second

func TestARunLoopsUntilTheModelIsDone(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.replica().ask("a 2 2", streamed)
		same(w, "text", c.text(), "a a0.0 a0.1 a1.0 a1.1")
		same(w, "events", fmt.Sprint(c.events), "[+a0.0 -a0.0 +a0.1 -a0.1 +a1.0 -a1.0 +a1.1 -a1.1 text]")
		same(w, "iterations", c.answer.Report.Iterations, 2)
		same(w, "input of all rounds", c.answer.Answer.Usage.Input, 30)
		same(w, "record", must(w.store.Get(w.Context(), "k", recordName(c.id)))[0] == nil, true)
	})
}

func TestChatWithoutToolsNeverTouchesTheStore(t *testing.T) {
	inWorld(t, func(w *world) {
		r := w.replica()
		same(w, "unstreamed", r.ask("hi").text(), "hi")
		same(w, "streamed", r.ask("hi", streamed).text(), "hi")
		same(w, "calls", r.link.calls.Load(), 0)
	})
}

func TestLimitsEndInAnAnswer(t *testing.T) {
	for want, limit := range map[string]func(*config.Limits){
		"a a0.0 a1.0\n\nstopped:iterations": func(l *config.Limits) { l.Iterations = 2 },
		"a a0.0\n\nstopped:tool_calls":      func(l *config.Limits) { l.SessionToolCalls = 1 },
		"stopped:timeout":                   func(l *config.Limits) { l.RequestTimeout = 15 * s },
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(w *world) {
				limit(&w.key.Profile.Limits)
				same(w, "text", w.replica().ask("a 9 1").text(), want)
			})
		})
	}
}

func TestAnApprovedCallIsMadeOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.key.Profile.Policy.Mode, w.key.Profile.Policy.Approver = "ask", "user"
		r := w.replica()
		question := r.ask("a 1 1")
		approve := func(req *Request) {
			req.Chat.Messages = append(req.Chat.Messages, chat.Assistant(question.text()), chat.User("approve"))
			req.Body = []byte("approve")
		}
		same(w, "before the approval", question.text() != "" && w.started() == "", true)

		r.ask("a 1 1", approve)
		time.Sleep(5 * s)
		r.crash()
		same(w, "the retry", w.replica().ask("a 1 1", approve, marked).text(), "a ?")
		same(w, "started", w.started(), "a0.0")
	})
}

func TestARunThatHasWorkedWaitsForMoneyThatIsHeld(t *testing.T) {
	inWorld(t, func(w *world) {
		w.key.Profile.Budgets = []config.Budget{{Tokens: 100_000, Per: "total"}}
		r := w.replica()
		working := r.ask("a 1 1")
		time.Sleep(5 * s)
		crowd := w.ledger.Begin(account.Of(w.key, ""))
		defer crowd.End()
		hold := must(crowd.Reserve(w.Context(), budgets.Call{Input: 99_950, NoOutput: true}))

		same(w, "a new request", r.ask("hi").text()[:35], "error: what is left of the budget o")
		time.Sleep(5 * time.Minute)
		hold.Release(w.Context())
		same(w, "the one that has worked", working.text(), "a a0.0")
	})
}

func TestWhoGetsTheWorkspaceTools(t *testing.T) {
	const all, none, notWorkspace = "[]", "[none]", "[-terminal -code -files]"
	shell := []chat.Tool{{Name: "Bash"}}
	for _, tc := range []struct {
		inject string
		offer  Offer
		theirs []chat.Tool
		want   string
	}{
		{"", Offer{}, shell, all},
		{"", Offer{Auto: true}, nil, all},
		{"", Offer{Auto: true}, shell, notWorkspace},
		{"", Offer{Agent: true}, nil, notWorkspace},
		{"auto", Offer{}, shell, notWorkspace},
		{"auto", Offer{Asked: true}, shell, all},
		{"always", Offer{Auto: true, Agent: true}, shell, all},
		{"on_request", Offer{}, nil, none},
	} {
		got := tc.offer.narrow(tc.inject, &chat.Request{N: 1, Tools: tc.theirs})
		same(t, fmt.Sprintf("%+v", tc), fmt.Sprint(got), tc.want)
	}
}

func TestShellsAndWritersAreKnownByName(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {"Bash", "shell", "local_shell", "exec", "exec_command", "runTerminalCommand", "run_terminal_cmd", "execute_command", "functions__exec",
			"Write", "edit", "MultiEdit", "write_file", "write_to_file", "fs.createFile", "replace_in_file", "apply_patch", "str_replace_based_edit_tool"},
		false: {"", "get_weather", "read_file", "search_files", "write_note", "edit_image", "execute_code", "run_query", "create_task", "terminal_map", "TodoWrite"},
	} {
		for _, name := range names {
			same(t, name, worksOnFiles(chat.Tool{Name: name}), want)
		}
	}
}
