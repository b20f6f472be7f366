//go:build linux

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/internal/chat/chattest"
	"toolgate/internal/scripted"
)

// fickleModel takes prompts of the form "KIND ID MISHAP ROUND". A turn has two
// calls, each of which adds its own mark to a file. Its answer tells which marks
// the file then held, and which turns the model could see the hidden calls of.
func (f *storm) fickleModel(ctx context.Context, req *scripted.Request) scripted.Reply {
	var kind, id, mishap string
	var round int
	_, _ = fmt.Sscan(req.Prompt(), &kind, &id, &mishap, &round)
	reply := scripted.Reply{Text: "one moment", Input: 20, Output: 200}
	if limit := req.Get("max_tokens"); limit.Exists() {
		reply.Output = min(reply.Output, int(limit.Int()))
	}
	switch {
	case kind == "hog":
		return hog(ctx, req)
	case kind == "chat":
	case req.Round() == 0:
		reply.Calls = []scripted.Call{scripted.Bash("echo " + id + ".a >> /workspace/marks")}
	case req.Round() == 1:
		reply.Calls = []scripted.Call{scripted.Bash("echo " + id + `.b >> /workspace/marks; m=; while read l; do m="$m,$l"; done < /workspace/marks; echo "(($m))"`)}
	default:
		reply.Text = fmt.Sprintf("%s history:%s marks:%s", id, hiddenTurns(req), savedMarks(req.Last()))
	}
	if _, resent := f.resent.Load(id); resent || req.Round() != round {
		return reply
	}
	switch mishap {
	case "stall":
		select {
		case <-ctx.Done():
		case <-time.After(3 * time.Second):
		}
	case "cut":
		reply.AfterText = func() bool { return false }
	}
	return reply
}

func hiddenTurns(req *scripted.Request) (ids string) {
	for _, arguments := range req.Get("messages.#.tool_calls.0.function.arguments").Array() {
		if id, first := strings.CutSuffix(gjson.Get(arguments.Str, "command").Str, ".a >> /workspace/marks"); first {
			ids += "," + strings.TrimPrefix(id, "echo ")
		}
	}
	return ids
}

// savedMarks is "unknown" if the model was told that the call failed or that its work was lost.
func savedMarks(result string) string {
	_, marks, _ := strings.Cut(result, "((")
	if marks, _, ran := strings.Cut(marks, "))"); ran && !strings.Contains(result, "not saved") && !strings.Contains(result, "may be lost") {
		return marks
	}
	return "unknown"
}

// A thread is a conversation up to one of its answers, with what that answer promised.
type thread struct {
	name     string // of its session, if it has one
	messages []object
	turns    []string // answered
	marks    []string // the file began with these
	wipes    int      // the count of "wipes" when it began
}

// A worker is one client after another.
type worker struct {
	*storm
	id     uint64
	rng    *rand.Rand
	serial int
}

func (w *worker) run(ctx context.Context) {
	for ctx.Err() == nil && !w.t.Failed() {
		if w.id < 2 {
			w.chat(ctx)
		} else {
			w.converse(ctx)
		}
	}
}

func (w *worker) newID() string {
	w.serial++
	return fmt.Sprintf("w%d-%d", w.id, w.serial)
}

func (w *worker) anyReplica() client { return w.replicas[w.rng.IntN(len(w.replicas))].client }

// chat spends on a budget that the other chatter spends on too, until it is used up.
func (w *worker) chat(ctx context.Context) {
	n := w.count("budgets used up", 0)
	user := fmt.Sprint("user", n)
	got := w.send(w.anyReplica().As(payerKey).With("X-Toolgate-User", user), nil, "chat "+w.newID(), ctx.Err() == nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.billed[user] += nanos(got.report.Get("cost_usd").Float())
	if got.status == http.StatusPaymentRequired {
		w.counts["budgets used up"] = max(w.counts["budgets used up"], n+1)
	}
}

// converse continues each of its answers but the last, and a session without a
// name also from an earlier one, as a regenerate does.
func (w *worker) converse(ctx context.Context) {
	threads, sessions := []thread{{wipes: w.count("wipes", 0)}}, map[string]bool{}
	if w.rng.IntN(3) == 0 {
		threads[0].name = w.newID()
	}
	for turns := 2 + w.rng.IntN(5); turns > 0 && ctx.Err() == nil; turns-- {
		next, session := w.insist(ctx, threads[len(threads)-1])
		threads, sessions[session] = append(threads, next), true
	}
	last := threads[len(threads)-1]
	if last.name == "" {
		_, session := w.insist(ctx, threads[w.rng.IntN(len(threads))])
		sessions[session] = true
	}
	if w.keep(last, ctx.Err() != nil) {
		return
	}
	_, session := w.insist(ctx, last)
	sessions[session] = true
	for session := range sessions {
		_, _ = w.anyReplica().As(talkerKey).Try(w.t.Context(), http.MethodDelete, "/v1/sessions/"+session, nil)
	}
}

// keep sets a few threads aside, from all through the run, to outlive the faults that follow.
func (w *worker) keep(th thread, must bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if must || w.rng.IntN(1+len(w.kept)*len(w.kept)/8) == 0 {
		w.kept = append(w.kept, th)
		return true
	}
	return false
}

// insist sends new turns until one is answered, with mishaps until ctx ends.
func (w *worker) insist(ctx context.Context, from thread) (next thread, session string) {
	var got outcome
	for patience := time.Now().Add(3 * time.Minute); time.Now().Before(patience) && !w.t.Failed(); {
		via, id := w.anyReplica().As(talkerKey), w.newID()
		if from.name != "" {
			// Only a key finds an answer that was lost on its way, and a named session has no fork to hide a second run.
			via = via.With("X-Toolgate-Session", from.name).With("Idempotency-Key", id)
		}
		if got = w.send(via, from.messages, "turn "+id, ctx.Err() == nil); got.report.Exists() {
			w.count("turns answered", 1)
			return w.checkTurn(from, id, got), got.report.Get("session").Str
		}
	}
	if !w.t.Failed() {
		w.t.Errorf("the conversation %v cannot be continued: %+v", from.turns, got)
	}
	return from, ""
}

func (w *worker) checkTurn(from thread, id string, got outcome) thread {
	next := from
	next.messages = append(slices.Clip(from.messages), user(got.prompt), assistant(got.text))
	next.turns = append(slices.Clip(from.turns), id)
	if from.wipes%2 == 1 || from.wipes != w.count("wipes", 0) {
		w.count("turns answered that had lost their blobs", 1) // going on is all that they can promise
		return next
	}
	_, told, _ := strings.Cut(got.text, " history:,")
	history, marks, _ := strings.Cut(told, " marks:")
	if want := strings.Join(next.turns, ","); history != want {
		w.t.Errorf("the model saw the hidden rounds of %q, want %q: %+v", history, want, got)
	}
	if marks == "unknown" {
		w.count("turns told of a dead sandbox", 1)
		return next
	}
	if strings.Contains(got.report.Get("notices").Raw, "not saved, and are lost if the sandbox is replaced: marks") {
		w.count("turns told that the disk had no room for their file", 1)
		return next
	}
	next.marks = strings.Split(marks, ",")[1:]
	if len(next.marks) <= len(from.marks) || !slices.Equal(next.marks[:len(from.marks)], from.marks) {
		w.t.Errorf("turn %s lost files: it found %v, and the turn before left %v", id, next.marks, from.marks)
	}
	for i, mark := range next.marks {
		turn, _, _ := strings.Cut(mark, ".")
		if slices.Contains(next.marks[:i], mark) {
			w.t.Errorf("the call %s ran twice", mark)
		}
		if from.name == "" && !slices.Contains(next.turns, turn) {
			w.t.Errorf("turn %s found the work of %s, which is not one of its turns %v", id, turn, next.turns)
		}
	}
	return next
}

type outcome struct {
	prompt, text string
	status       int
	code         string       // of an error, also one in a stream
	report       gjson.Result // only of a whole answer
}

func (w *worker) send(via client, history []object, prompt string, risky bool) outcome {
	time.Sleep(time.Duration(w.rng.IntN(200)) * time.Millisecond)
	mishap, stream, patience := "none", w.rng.IntN(2) == 0, 2*time.Minute
	if n := w.rng.IntN(40); risky && n < 4 {
		mishap, stream = []string{"stall", "cut", "vanish", "vanish"}[n], stream || n < 2
		w.count("mishap: "+mishap, 1)
	}
	if mishap == "vanish" {
		patience = time.Duration(w.rng.IntN(100)) * time.Millisecond
	}
	round := 0
	if strings.HasPrefix(prompt, "turn") {
		round = w.rng.IntN(3)
	}
	got := outcome{prompt: fmt.Sprint(prompt, " ", mishap, " ", round)}
	body := with(completion(append(slices.Clip(history), user(got.prompt))...), "stream", stream)
	greed := w.count("greed", 0)
	got = w.post(via, body, got.prompt, patience)
	// The model here has two seconds to answer, which a crowded machine may not give it.
	notTheProxys := got.status == http.StatusPaymentRequired || got.code == "upstream_timeout"
	if greed%2 == 1 && greed == w.count("greed", 0) && mishap == "none" && !notTheProxys && !got.report.Exists() {
		w.t.Errorf("a greedy key cost another its answer: %+v", got)
	}
	// As an SDK does, it sends the very same again: on any replica, and marked as a retry or not.
	stopButton := stream && mishap == "vanish"
	for tries := 1; tries <= 3 && strings.HasPrefix(prompt, "turn") && !got.report.Exists() && !stopButton; tries++ {
		w.resent.Store(strings.Fields(prompt)[1], true)
		time.Sleep(time.Duration(w.rng.IntN(500)) * time.Millisecond)
		via.URL = w.anyReplica().URL
		got = w.post(via.With("X-Stainless-Retry-Count", fmt.Sprint(tries*w.rng.IntN(2))), body, got.prompt, 2*time.Minute)
		w.count(fmt.Sprint("requests sent again, answered: ", got.report.Exists()), 1)
	}
	return got
}

func (w *worker) post(via client, body object, prompt string, patience time.Duration) outcome {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	got, stream := outcome{prompt: prompt}, body["stream"] == true
	resp, err := via.Try(ctx, http.MethodPost, chatPath, body)
	if err != nil {
		w.count("no answer", 1)
		return got
	}
	got.status, got.code = resp.Status, resp.Get("error.code").Str
	if resp.Status == http.StatusOK {
		got.text, got.report = resp.Text(), resp.Get("toolgate")
	}
	if stream && resp.Status == http.StatusOK {
		whole, err := chattest.Check([]byte(resp.Body))
		if err != nil {
			w.t.Errorf("a bad stream: %v\n%s", err, resp.Body)
			return outcome{}
		}
		if got.text, got.report = whole.Content, gjson.ParseBytes(whole.Fields["toolgate"]); whole.Error != nil {
			got.code, got.report = whole.Error.Code, gjson.Result{}
		}
	}
	w.count(strings.TrimSpace(fmt.Sprint("status ", resp.Status, " ", got.code)), 1)
	if (resp.Status == 409 || resp.Status == 429 || resp.Status >= 500) && resp.Header.Get("X-Should-Retry") != "false" {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.retried[resp.Header.Get("X-Request-Id")] = true
	}
	return got
}
