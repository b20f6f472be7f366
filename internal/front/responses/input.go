package responses

import (
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
)

// An inputReader turns items into messages. All that a model made in one go
// becomes one assistant's message, as in chat, so that its fingerprint is that
// of the answer. System and developer messages in a row become one too, since
// many chat templates allow no more.
type inputReader struct {
	*translation

	role   string          // of the message that is being gathered, or ""
	native []rawjson.Value // its items
	answer answerDraft
	texts  []rawjson.Value // its strings
	plain  bool            // it is one item, with a role, a string and nothing else
}

type answerDraft struct {
	calls      []rawjson.Value
	refusal    rawjson.Value
	thoughts   []rawjson.Value
	signatures rawjson.Value
}

func (t *translation) addInput(r *request, earlier []entry) error {
	in := inputReader{translation: t}
	t.Messages = make([]chat.Message, 0, len(earlier)+len(r.input)+1)
	if text := r.fields.Get("instructions"); !text.Empty() {
		in.gather("system", text)
		in.texts = append(in.texts, text)
	}
	for i, e := range earlier {
		if err := in.add(e); err != nil {
			return within("stored_items", i, err)
		}
	}
	for i, e := range r.input {
		if err := in.add(e); err != nil {
			return within("input", i, err)
		}
	}
	in.flush()
	t.compact = len(r.input) > 0 && r.input[len(r.input)-1].kind == "compaction_trigger"
	if len(t.Messages) == 0 {
		return chat.Invalid("input", "The input has no message for the model to answer.")
	}
	return nil
}

func (in *inputReader) add(e entry) error {
	own := isOwn(e.id())
	raw := e.raw
	if own {
		raw = e.with("id", nil).raw // no vendor knows it
	}
	if call, isCall := item.ReadCall(e.Object); isCall && !isHosted(e) {
		if call.ID == "" {
			return faultf("call_id", "must be a string that is not empty")
		}
		in.gather("assistant", raw)
		in.answer.calls = append(in.answer.calls, call.Function())
		return in.screen(e)
	}
	switch {
	case e.kind == item.Message:
		return in.addMessage(e, raw)
	case e.kind == item.Reasoning:
		in.addReasoning(e, own)
	case isHosted(e), own && e.kind == "mcp_approval_request": // the hidden history has these
		in.gather("assistant")
	case item.IsResult(e.Object):
		return in.addResult(e, raw)
	case e.kind == "mcp_approval_response" && isOwn(e.Get("approval_request_id").Text()):
		in.flush()
		in.Messages = append(in.Messages, chat.User(approvalWords(e)))
	case e.kind == "additional_tools":
		return in.addDeclaration(e, raw)
	case e.kind == "compaction_trigger": // it counts only as the request's last item
	case e.kind == "compaction" && front.IsSealed(e.Get("encrypted_content")):
		return in.addSummary(e.Get("encrypted_content"))
	default:
		return in.addForeign(e, raw)
	}
	return nil
}

// gather adds items to the current message if that has the role, and else to a new one.
func (in *inputReader) gather(role string, native ...rawjson.Value) {
	if in.role != role {
		in.flush()
	}
	in.role, in.native, in.plain = role, append(in.native, native...), false
}

// flush ends the message that is being gathered.
func (in *inputReader) flush() {
	if in.role == "" {
		return
	}
	in.Messages = append(in.Messages, in.gathered())
	in.role, in.native, in.texts, in.answer = "", nil, in.texts[:0], answerDraft{}
}

func (in *inputReader) gathered() chat.Message {
	if in.plain && len(in.texts) == 1 {
		return chat.PlainMessage(chat.Responses, in.native[0], in.role, in.texts[0])
	}
	m := in.answer.message(in.role, paragraphs(in.texts), in.Model)
	if m.Native(chat.Messages).Items == nil && in.native != nil {
		m = m.WithNative(chat.Responses, in.native...)
	}
	return m
}

// message returns the gathered message. The draft is empty for any role but the assistant's.
func (a answerDraft) message(role string, text rawjson.Value, model string) chat.Message {
	if text.Empty() && a.calls != nil {
		text = nil
	}
	fields := rawjson.Object{{Name: "refusal", Value: a.refusal}}
	if a.calls != nil {
		fields.Set("tool_calls", rawjson.Array(a.calls...))
		// Only a model that is still at work wants its reasoning back.
		fields.Set("reasoning_content", paragraphs(a.thoughts).Or(nil))
	}
	return withSignatures(chat.NewMessage(role, text, fields...), a.signatures, model)
}

func paragraphs(texts []rawjson.Value) rawjson.Value { return rawjson.Join(texts, `\n\n`) }

func (in *inputReader) addMessage(e entry, raw rawjson.Value) error {
	role := e.Get("role").Text()
	if !slices.Contains([]string{"user", "assistant", "system", "developer"}, role) {
		return faultf("role", `must be "user", "assistant", "system" or "developer"`)
	}
	c, err := in.readContent("content", e.Get("content"))
	plain := len(e.Object) == 2 && e.Get("content").Kind() == rawjson.String
	switch {
	case err != nil:
		return err
	case role == "user" && plain:
		in.flush()
		in.Messages = append(in.Messages, chat.PlainMessage(chat.Responses, raw, role, e.Get("content")))
	case role == "assistant" && c.media:
		return faultf("content", "of an assistant's message holds only output_text and refusal parts")
	case role == "user" || c.media:
		in.flush()
		in.Messages = append(in.Messages, chat.NewMessage("user", chat.NewContent(c.pieces)).WithNative(chat.Responses, raw))
	case role == "assistant":
		alone := in.role != role
		in.gather(role, raw)
		in.texts, in.answer.refusal = append(in.texts, c.pieces...), c.refusal.Or(in.answer.refusal)
		in.plain = plain && alone
	default:
		in.gather("system", raw)
		in.texts = append(in.texts, c.pieces...)
	}
	return nil
}

// addReasoning leaves a vendor's reasoning to that vendor. The proxy's own items hold what a model of another API thought.
func (in *inputReader) addReasoning(e entry, own bool) {
	sealed := e.Get("encrypted_content")
	switch {
	case front.IsSealed(sealed):
		in.gather("assistant")
		in.answer.signatures = front.Unseal(sealed)
	case own:
		in.gather("assistant")
		for part := range e.Get("summary").Items() {
			in.answer.thoughts = append(in.answer.thoughts, rawjson.Quote(part.Get("text").Text()))
		}
	default:
		in.gather("assistant", e.raw)
	}
}

func (in *inputReader) addResult(e entry, raw rawjson.Value) error {
	id, output := e.Get("call_id").Or(e.Get("id")), e.Get("output")
	if id.Kind() != rawjson.String {
		return faultf("call_id", "must be a string that is not empty")
	}
	var err error
	switch e.kind {
	case "function_call_output", "custom_tool_call_output":
		var c content
		c, err = in.readContent("output", output)
		output = chat.NewContent(c.pieces)
	case "computer_call_output":
		output, err = rawjson.Quote(""), in.needNative(e.kind, raw)
	case "tool_search_output":
		output, err = rawjson.Quote("The tools that were found can now be called."), in.addTools(e.Get("tools"), false)
	case "apply_patch_call_output":
		output = rawjson.Quote(strings.TrimSpace(e.Get("status").Text() + " " + output.Text()))
	default:
		if output.Kind() != rawjson.String {
			output = rawjson.Quote(string(output))
		}
	}
	in.flush()
	in.Messages = append(in.Messages, chat.NewMessage("tool", output, rawjson.Member{Name: "tool_call_id", Value: id}).WithNative(chat.Responses, raw))
	return err
}

// screen refuses a call that names a container at the vendor.
func (in *inputReader) screen(e entry) error {
	if environment := e.Get("environment"); findVendorData(environment) != "" {
		return in.needNative(e.kind, environment)
	}
	return nil
}

// addDeclaration takes in an item that declares tools. Those before the first
// message go with the request's fields, where no trimming can lose them.
func (in *inputReader) addDeclaration(e entry, raw rawjson.Value) error {
	tools := len(in.Tools)
	if err := in.addTools(e.Get("tools"), false); err != nil {
		return err
	}
	switch {
	case len(in.Tools) == tools:
	case len(in.Messages) == 0:
		in.Source.Fields.Set("input", rawjson.Array(append(slices.Collect(in.Source.Fields.Get("input").Items()), raw)...))
	default:
		in.attach(raw)
	}
	return nil
}

// addForeign takes in an item that means something only to an upstream of this API.
func (in *inputReader) addForeign(e entry, raw rawjson.Value) error {
	switch {
	case e.kind == "item_reference":
		return faultf("id", "names no stored item")
	case !in.open && lacksResult(e):
		return faultf("id", sharedAccount)
	case e.kind == "tool_search_output": // the vendor would offer what it lists
		if err := newTranslation("", &chat.Source{}, in.terms).addTools(e.Get("tools"), false); err != nil {
			return err
		}
	}
	if !strings.Contains(e.kind, "_call") && !strings.HasPrefix(e.kind, "mcp_") && !strings.HasPrefix(e.kind, "tool_search") {
		in.attach(raw)
		return in.needNative(e.kind, raw)
	}
	// The work of a hosted tool, which the words after it sum up.
	in.gather("assistant", raw)
	in.Source.Hint(e.kind)
	if findVendorData(raw) != "" {
		return in.needNative(e.kind, raw)
	}
	return nil
}

// attach lets an item that has no inner form ride with the message before it.
func (in *inputReader) attach(raw rawjson.Value) {
	last := len(in.Messages) - 1
	switch {
	case in.role != "":
		in.gather(in.role, raw)
	case last >= 0 && in.Messages[last].Native(chat.Responses).Items != nil:
		m := in.Messages[last]
		in.Messages[last] = m.WithNative(chat.Responses, append(m.Native(chat.Responses).Items, raw)...)
	default:
		in.gather("user", raw)
	}
}
