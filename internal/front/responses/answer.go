package responses

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/history"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// A form is what of a request decides how its answer is put. It is kept with a background response.
type form struct {
	Model     string               `json:"model"`
	Stream    bool                 `json:"stream,omitempty"`
	Tools     map[string]item.Tool `json:"tools,omitempty"` // the client's, by their names in the inner form
	Hosted    hosted               `json:"hosted,omitzero"`
	Approvals bool                 `json:"approvals,omitempty"` // the client takes approval requests
	Compact   bool                 `json:"compact,omitempty"`   // the answer is a summary, to be given as a compaction
}

// An answer turns a run's events into a response, and into the events that tell
// of it. The same events give the same items, ids and sequence numbers on any
// replica, which is how a stream resumes.
type answer struct {
	form
	relay
	envelope envelope

	begun    bool
	relayed  bool            // the upstream's own events have come in this round
	withheld bool            // the model's words come only with the end
	running  map[string]int  // the open items of the proxy's calls, by the call's id
	returned map[string]bool // the client's calls that have their items
	turn     history.Ref
}

func newAnswer(f form, e envelope, to *events) *answer {
	a := &answer{form: f, envelope: e, relay: relay{output: &output{events: to}}, withheld: !f.Stream || f.Compact,
		running: map[string]int{}, returned: map[string]bool{}}
	a.token = strings.TrimPrefix(e.id(), responsePrefix)
	return a
}

// response is the response as it stands.
func (a *answer) response() rawjson.Value { return a.envelope.with(a.items) }

// begin sends the first events. Until then a failure can still have its status.
func (a *answer) begin() {
	if a.begun || a.events == nil {
		return
	}
	a.begun = true
	response := a.response()
	a.events.send("created", nil, "response", response)
	a.events.send("in_progress", nil, "response", response)
}

// sendLast sends the last event.
func (a *answer) sendLast(response rawjson.Value) {
	kind := a.envelope.Get("status").Text()
	if kind == "cancelled" { // which has no event of its own
		kind = "incomplete"
	}
	a.events.send(kind, nil, "response", response)
}

// take takes in one of the run's events. After the last, the response is whole, and sendLast remains.
func (a *answer) take(event run.Event) {
	switch e := event.(type) {
	case *run.Started:
		if !a.begun {
			a.token = strings.TrimPrefix(e.ID, runPrefix)
			a.envelope.Set("id", rawjson.Quote(responsePrefix+a.token))
		}
	case *run.Delta:
		a.takeDelta(e.Delta)
	case *run.Replied:
		a.begin()
		a.takeReply(e.Reply)
	case *run.CallStarted:
		a.begin()
		a.startCall(e.Call)
	case *run.CallEnded:
		a.begin()
		a.endCall(e)
	case *run.Restarted:
		a.endDraft(incomplete)
		a.reset()
	case *run.Ended:
		a.begin()
		a.end(e)
	case *run.Failed:
		a.fail(e.Error)
	}
}

func (a *answer) takeDelta(d *chat.Delta) {
	switch event := d.Event.Of(chat.Responses); {
	case a.withheld:
	case event != nil:
		a.relayed = true
		if !a.begun && event.Get("response") != nil {
			return // the attempt may yet be refused
		}
		a.begin()
		a.pass(d, event)
	case d.Content != "" && len(a.pending) > 0 && !a.waiting: // what the run had held back of that item
		a.forward(d, "response.output_text.delta", nil)
	case !d.Empty():
		a.begin()
		a.say(d)
	}
}

// takeReply ends a round. Calls of the client's beside the proxy's wait for the end, which may be a question instead.
func (a *answer) takeReply(reply *chat.Reply) {
	items, calls := reply.Message.Native(chat.Responses).Items, reply.Calls
	hidden := slices.ContainsFunc(calls, func(call chat.Call) bool { return a.Tools[call.Name] == item.Tool{} })
	if hidden {
		calls = nil
	}
	a.withheld = a.withheld || items != nil && !a.relayed
	switch {
	case !a.withheld:
		a.endRound(items, calls)
		if a.relayed {
			a.noteReturned(calls)
		}
		if len(reply.Calls) > 0 {
			a.sendTail()
		}
	case hidden: // what a vendor's own tools did is no narration
		for _, raw := range items {
			if it := raw.Object(); it.Get("call_id") == nil && item.Type(it) != item.Message && item.Type(it) != item.Reasoning {
				a.add(it)
			}
		}
	}
	a.relayed = false
}

func (a *answer) noteReturned(calls []chat.Call) {
	for _, call := range calls {
		a.returned[call.ID] = true
	}
}

func (a *answer) end(e *run.Ended) {
	a.reset()
	a.abandonCalls()
	a.turn = e.Turn
	reply := cmp.Or(e.Answer.Reply, &chat.Reply{})
	switch {
	case a.Compact && e.Stop == nil:
		a.add(compaction(e.Answer.Text, e.Turn))
	case a.withheld:
		a.sayAll(e, reply)
	}
	a.citeFiles(e)
	a.noteOutcome(e, reply)
	a.endDraft(a.draftStatus(e))
	a.returnCalls(e.Answer.Calls, reply)
	if e.Stop != nil && e.Stop.Reason == run.StoppedForApproval && a.Approvals {
		a.add(approvalRequest(e.Stop))
	}
}

// draftStatus is that of the last words: only the model's own can have been cut off.
func (a *answer) draftStatus(e *run.Ended) rawjson.Value {
	if e.Stop == nil && a.envelope.Get("status").Text() == "incomplete" {
		return incomplete
	}
	return completed
}

// sayAll adds the last round's words, and the proxy's after them.
func (a *answer) sayAll(e *run.Ended, reply *chat.Reply) {
	whole, items := e.Answer, reply.Message.Native(chat.Responses).Items
	if items != nil && whole.Refusal == reply.Refusal && len(whole.Calls) == len(reply.Calls) {
		asTheyCame := func() {
			a.endRound(items, whole.Calls)
			a.noteReturned(whole.Calls)
			a.write(textPart, whole.Text[len(reply.Text):])
		}
		if whole.Text == reply.Text && len(e.Report.Files) == 0 {
			asTheyCame()
			return
		}
		before, last := items[:len(items)-1], items[len(items)-1].Object()
		part := onlyText(last)
		switch rest, same := strings.CutPrefix(whole.Text, strings.TrimSuffix(reply.Text, part.Get("text").Text())); {
		case same && part == nil:
			asTheyCame()
			return
		case same && len(whole.Calls) == 0: // the last message goes on with the proxy's words
			for _, it := range before {
				a.add(it.Object())
			}
			a.startDraft(textPart, last)
			a.draft.annotations = slices.Collect(part.Get("annotations").Items())
			a.write(textPart, rest)
			return
		}
	}
	a.say(&chat.Delta{Reasoning: reply.Message.Reasoning(), Content: whole.Text, Refusal: whole.Refusal})
}

// returnCalls adds the calls that the client is to answer, where the upstream's own items have not.
func (a *answer) returnCalls(calls []chat.Call, reply *chat.Reply) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(call chat.Call) bool { return a.returned[call.ID] })
	if len(calls) == 0 {
		return
	}
	if items := reply.Message.Native(chat.Responses).Items; items != nil {
		a.endRound(callsAlone(items), calls)
		return
	}
	if sealed := signaturesOf(reply.Message, a.Model); sealed != nil {
		a.add(rawjson.Build("type", item.Reasoning, "encrypted_content", sealed).Object())
	}
	for _, call := range calls {
		tool, declared := a.Tools[call.Name]
		if !declared {
			tool.Name = call.Name
		}
		a.add(tool.Call(call))
	}
}

// callsAlone returns a round's calls. If it had reasoning they lose their ids, under which the vendor would want that back too.
func callsAlone(items []rawjson.Value) (calls []rawjson.Value) {
	reasoned := false
	for _, it := range items {
		reasoned = reasoned || it.Get("type").Text() == item.Reasoning
		switch {
		case it.Get("call_id") == nil:
		case reasoned:
			calls = append(calls, it.With("id", nil))
		default:
			calls = append(calls, it)
		}
	}
	return calls
}

// citeFiles makes each link that the proxy has written a citation too, by which the SDKs fetch the file.
func (a *answer) citeFiles(e *run.Ended) {
	if !a.Hosted.any() {
		return
	}
	for _, file := range e.Report.Files {
		a.cite(file.URL, rawjson.Build("type", "container_file_citation", "container_id", a.Hosted.containerOf(e.Turn.Session),
			"file_id", containerFileID(file.Path), "filename", path.Base(file.Path)))
	}
}

// noteOutcome notes how the run has ended. A question to the user is a whole answer; any other stop is not.
func (a *answer) noteOutcome(e *run.Ended, reply *chat.Reply) {
	a.envelope.adopt(reply.Envelope.Of(chat.Responses))
	a.envelope.Set("usage", usageOf(e.Answer.Usage))
	a.envelope.Set("toolgate", e.Report.JSON())

	switch e.Report.Stopped {
	case "":
		if reason := cutReason(reply); reason != "" {
			a.envelope.cutShort(reason)
		} else {
			a.envelope.complete()
		}
	case run.StoppedForApproval, run.StoppedForQuestion:
		a.envelope.complete()
	case run.StoppedByAbort:
		a.envelope.Set("status", rawjson.Quote("cancelled"))
	case run.StoppedByIterations, run.StoppedByToolCalls, run.StoppedByLoop:
		a.envelope.cutShort("max_messages")
	default:
		a.envelope.cutShort("")
	}
}

// cutReason returns why the model's own answer is incomplete, or "".
func cutReason(reply *chat.Reply) string {
	switch theirs := reply.Envelope.Of(chat.Responses).Get("incomplete_details", "reason").Text(); {
	case theirs != "":
		return theirs
	case reply.Truncated():
		return "max_output_tokens"
	case reply.Filtered():
		return "content_filter"
	}
	return ""
}

func (a *answer) abandonCalls() {
	if len(a.running) == 0 {
		return
	}
	for _, index := range slices.Sorted(maps.Values(a.running)) {
		a.abandon(index)
	}
	clear(a.running)
}

// fail ends the response with an error. The event has it twice: OpenAI's types
// read it flat, while its SDKs and Open Responses look for the usual envelope.
func (a *answer) fail(cause *chat.Error) {
	a.begin()
	a.endDraft(incomplete)
	a.reset()
	a.abandonCalls()
	a.envelope.fail(cause)
	if e := a.events; e != nil {
		wrapped := rawjson.Value(cause.AppendJSON(nil))
		e.end(appendMembers(appendMembers(e.beginAs("", "error"), wrapped.Get("error").With("type", nil)), wrapped))
	}
}
