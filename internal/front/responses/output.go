package responses

import (
	"slices"
	"strings"
	"unicode/utf8"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/rawjson"
)

var (
	emptyList = rawjson.Value("[]")
	emptyText = rawjson.Value(`""`)
	zero      = rawjson.Value("0")

	assistant  = rawjson.Quote("assistant")
	inProgress = rawjson.Quote("in_progress")
	completed  = rawjson.Quote("completed")
	incomplete = rawjson.Quote("incomplete")
)

// An output gathers a response's items, and tells of each step in events.
type output struct {
	token  string // of the response's id
	events *events
	items  []rawjson.Value // each as it was last told of
	draft  *draft          // the item that text is being added to
	tail   tail
}

// A partForm is how one type of part stands in its item and in events.
type partForm struct {
	kind, member         string // its type, and what holds its text
	item, list, position string // its item's type, the list that it is in, and the events' index into that
	partEvent, textEvent string
}

var (
	textPart    = &partForm{"output_text", "text", item.Message, "content", "content_index", "content_part", "output_text"}
	refusalPart = &partForm{"refusal", "refusal", item.Message, "content", "content_index", "content_part", "refusal"}
	summaryPart = &partForm{"summary_text", "text", item.Reasoning, "summary", "summary_index", "reasoning_summary_part", "reasoning_summary_text"}
	partForms   = []*partForm{textPart, refusalPart, summaryPart}
)

func (f *partForm) part(text rawjson.Value) rawjson.Value {
	if f == textPart {
		return rawjson.Build("type", f.kind, f.member, text, "annotations", emptyList, "logprobs", emptyList)
	}
	return rawjson.Build("type", f.kind, f.member, text)
}

func (f *partForm) logprobs() rawjson.Value {
	if f == textPart {
		return emptyList
	}
	return nil
}

// A draft is an item of the proxy's making, with one part.
type draft struct {
	form        *partForm
	index       int
	at          rawjson.Object // what places its events
	text        strings.Builder
	annotations []rawjson.Value
	announced   int // of those

	deltaEvent string
	deltaHead  []byte // all that is the same in each delta
}

func (o *output) nextID(kind string) rawjson.Value { return itemID(kind, o.token, len(o.items)) }

// identify completes the item that comes next.
func (o *output) identify(it rawjson.Object) rawjson.Object {
	it = withDefaults(it)
	if it.Get("id").Empty() {
		it.Set("id", o.nextID(item.Type(it)))
	}
	return it
}

// open announces an item, and returns its place in the output.
func (o *output) open(it rawjson.Value) (index int) {
	o.items = append(o.items, it)
	o.events.send("output_item.added", nil, "output_index", len(o.items)-1, "item", it)
	return len(o.items) - 1
}

func (o *output) close(index int, it rawjson.Value) {
	o.items[index] = it
	o.events.send("output_item.done", nil, "output_index", index, "item", it)
}

// abandon closes an item that will never be whole.
func (o *output) abandon(index int) {
	o.sendTail()
	o.close(index, o.items[index].With("encrypted_content", nil).With("status", incomplete))
}

// place returns the members by which an event refers to an item.
func (o *output) place(index int) rawjson.Object {
	return rawjson.Object{{Name: "item_id", Value: o.items[index].Get("id")}, {Name: "output_index", Value: rawjson.Int(index)}}
}

func (o *output) placePart(index int, form *partForm, position int) rawjson.Object {
	return append(o.place(index), rawjson.Member{Name: form.position, Value: rawjson.Int(position)})
}

// say adds a delta's reasoning, text and refusal.
func (o *output) say(d *chat.Delta) {
	o.write(summaryPart, d.Reasoning)
	o.write(textPart, d.Content)
	o.write(refusalPart, d.Refusal)
}

func (o *output) write(form *partForm, text string) {
	if text == "" {
		return
	}
	o.ensureDraft(form)
	o.draft.text.WriteString(text)
	if e := o.events; e != nil {
		e.end(rawjson.AppendQuote(append(e.begin(o.draft.deltaEvent), o.draft.deltaHead...), text))
	}
}

// ensureDraft sees to it that the draft is of a form.
func (o *output) ensureDraft(form *partForm) {
	if form == textPart {
		o.reopenTail()
	}
	if o.draft != nil && o.draft.form == form {
		return
	}
	var role rawjson.Value
	if form.item == item.Message {
		role = assistant
	}
	o.startDraft(form, rawjson.Build("type", form.item, "role", role).Object())
}

// startDraft opens an item, without any parts that it has, as the draft.
func (o *output) startDraft(form *partForm, it rawjson.Object) {
	o.endDraft(completed)
	it = o.identify(it)
	it.Set("status", inProgress)
	it.Set(form.list, emptyList)
	o.newDraft(form, o.open(it.Value()))
	o.events.send(form.partEvent+".added", o.draft.at, "part", form.part(emptyText))
}

func (o *output) newDraft(form *partForm, index int) {
	d := &draft{form: form, index: index}
	if o.events != nil {
		d.at = o.placePart(index, form, 0)
		d.deltaEvent = form.textEvent + ".delta"
		d.deltaHead = append(appendMembers(appendMembers(nil, d.at.Value()), rawjson.Build("logprobs", form.logprobs())), `,"delta":`...)
	}
	o.draft = d
}

// endDraft closes the item that text was being added to, if there is one.
func (o *output) endDraft(status rawjson.Value) {
	o.sendTail()
	d := o.draft
	if d == nil {
		return
	}
	o.draft = nil
	part := d.form.part(rawjson.Quote(d.text.String()))
	if d.annotations != nil {
		part = part.With("annotations", rawjson.Array(d.annotations...))
	}
	o.endPart(d.form, d.at, part, d.announced)
	it := o.items[d.index].Object()
	it.Set("status", status)
	it.Set(d.form.list, rawjson.Array(part))
	o.close(d.index, it.Value())
}

func (o *output) endPart(form *partForm, at rawjson.Object, part rawjson.Value, announced int) {
	if o.events == nil {
		return
	}
	for i, annotation := range slices.Collect(part.Get("annotations").Items()) {
		if i >= announced {
			o.events.send("output_text.annotation.added", at, "annotation_index", i, "annotation", annotation)
		}
	}
	o.events.send(form.textEvent+".done", at, form.member, part.Get(form.member), "logprobs", form.logprobs())
	o.events.send(form.partEvent+".done", at, "part", part)
}

// cite annotates the last mention of words in the text, or else its start.
func (o *output) cite(words string, annotation rawjson.Value) {
	o.ensureDraft(textPart)
	start, end := 0, 0
	if text := o.draft.text.String(); strings.Contains(text, words) {
		start = utf8.RuneCountInString(text[:strings.LastIndex(text, words)])
		end = start + utf8.RuneCountInString(words)
	}
	o.draft.annotations = append(o.draft.annotations, annotation.With("start_index", rawjson.Int(start)).With("end_index", rawjson.Int(end)))
}

// spelledCalls are the calls whose input has events of its own: the member that holds it, and their type.
var spelledCalls = map[string][2]string{
	item.FunctionCall: {"arguments", "function_call_arguments"},
	item.CustomCall:   {"input", "custom_tool_call_input"},
}

// add adds an item that is whole already, with the events that would have built it.
func (o *output) add(it rawjson.Object) {
	o.endDraft(completed)
	it = o.identify(it)
	if o.events == nil {
		o.items = append(o.items, it.Value())
		return
	}
	kind, begun := item.Type(it), slices.Clone(it)
	if it.Get("status") != nil {
		begun.Set("status", inProgress)
	}
	switch spelled, isCall := spelledCalls[kind]; {
	case isCall:
		begun.Set(spelled[0], emptyText)
		at := o.place(o.open(begun.Value()))
		o.events.send(spelled[1]+".delta", at, "delta", it.Get(spelled[0]))
		o.events.send(spelled[1]+".done", at, spelled[0], it.Get(spelled[0]), "name", it.Get("name"))
	case kind == item.Message:
		begun.Set("content", emptyList)
		o.spellParts(o.open(begun.Value()), it.Get("content"))
	case kind == item.Reasoning:
		begun.Set("summary", emptyList)
		o.spellParts(o.open(begun.Value()), it.Get("summary"))
	default:
		o.open(begun.Value())
	}
	o.close(len(o.items)-1, it.Value())
}

func (o *output) spellParts(index int, parts rawjson.Value) {
	for position, part := range slices.Collect(parts.Items()) {
		known := slices.IndexFunc(partForms, func(f *partForm) bool { return f.kind == part.Get("type").Text() })
		if known < 0 {
			continue
		}
		form := partForms[known]
		at := o.placePart(index, form, position)
		o.events.send(form.partEvent+".added", at, "part", form.part(emptyText))
		o.events.send(form.textEvent+".delta", at, "delta", part.Get(form.member), "logprobs", form.logprobs())
		o.endPart(form, at, part, 0)
	}
}
