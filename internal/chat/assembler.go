package chat

import (
	"bytes"
	"cmp"
	"fmt"

	"toolgate/internal/rawjson"
)

// An Assembler builds a Reply from an upstream's chunks, or from its one
// completion, in any dialect. Any field may be missing, empty or null.
type Assembler struct {
	// OnDelta, if set, gets each piece that can be shown at once. It may change that, but not keep it.
	OnDelta func(*Delta) error
	// N is how many choices were asked for. If it is one, then whatever their
	// numbers they are parts of one answer, as when calls come apart from the text.
	N int

	envelope envelope
	choices  []*draft // by number; nil for one that has not begun
	usage    []byte
	kept     int

	// These are reused from chunk to chunk.
	delta                     Delta
	chunkFields, choiceFields rawjson.Object
}

// ReportedError is a failure that an upstream reported after it had sent status 200.
type ReportedError struct{ Body []byte }

func (e *ReportedError) Error() string { return "the upstream reported an error inside its answer" }

// Add takes in a chunk or a completion, and copies what it keeps. It returns
// OnDelta's error, a *ReportedError, or one that wraps ErrMalformed.
func (a *Assembler) Add(chunk rawjson.Value) error {
	var choices rawjson.Value
	failed := false
	a.chunkFields = a.chunkFields[:0]
	for name, value := range chunk.Members() {
		switch string(name) {
		case "id":
			keepFirst(&a.envelope.id, value)
		case "model":
			keepFirst(&a.envelope.model, value)
		case "created":
			keepFirst(&a.envelope.created, value)
		case "choices":
			choices = value
		case "usage":
			a.noteUsage(value)
		case "error":
			failed = failed || !value.Empty() && string(value) != "false"
		case "object":
			failed = failed || string(value) == `"error"`
		case "toolgate": // of another Toolgate upstream; ours takes its place
		case "x_groq":
			a.noteUsage(value.Get("usage"))
			failed = failed || !value.Get("error").Empty()
			fallthrough
		default:
			a.addField(string(name), value)
		}
	}
	if failed {
		return &ReportedError{bytes.Clone(chunk)}
	}
	position := 0
	for choice := range choices.Items() {
		if err := a.addChoice(choice, position); err != nil {
			return err
		}
		position++
	}
	return a.Keep(0)
}

func keepFirst(into *rawjson.Value, value rawjson.Value) {
	if *into == nil && !value.Empty() && string(value) != "0" {
		*into = bytes.Clone(value)
	}
}

// noteUsage keeps the last usage that counts anything: some vendors send running totals.
func (a *Assembler) noteUsage(usage rawjson.Value) {
	for _, count := range usage.Members() {
		if count.Float() > 0 {
			a.usage = append(a.usage[:0], usage...)
			return
		}
	}
}

// addField lets an unknown field ride on this chunk's delta, and keeps its last value for the end.
func (a *Assembler) addField(name string, value rawjson.Value) {
	if value.Kind() == rawjson.None && a.OnDelta != nil || len(a.chunkFields) == maxFields {
		return
	}
	a.chunkFields.Set(name, value)
	if last := a.envelope.fields.Get(name); last != nil || len(a.envelope.fields) < maxFields {
		a.kept += len(value) - len(last)
		a.envelope.fields.Set(name, append(last[:0], value...))
	}
}

func (a *Assembler) addChoice(choice rawjson.Value, index int) error {
	var delta, message, finish rawjson.Value
	failed := false
	a.choiceFields = a.choiceFields[:0]
	for name, value := range choice.Members() {
		switch string(name) {
		case "index":
			index = value.Int()
		case "delta":
			delta = value
		case "message":
			message = value
		case "finish_reason":
			finish = value
		case "usage":
			a.noteUsage(value)
		case "error":
			failed = !value.Empty()
		default:
			if (a.OnDelta == nil || !value.Empty()) && len(a.choiceFields) < maxFields {
				a.choiceFields.Set(string(name), value)
			}
		}
	}
	if word := string(finish.Escaped()); failed || word == "error" || word == "insufficient_system_resource" {
		return &ReportedError{bytes.Clone(choice)}
	}
	if a.N <= 1 {
		index = 0
	} else if index < 0 || index >= min(a.N, maxChoices) {
		return fmt.Errorf("%w: a choice is numbered %d", ErrMalformed, index)
	}
	d := a.ensureDraft(index)
	if !finish.Empty() {
		d.finish = finish.Text()
	}
	// Beside deltas, a message only repeats them.
	whole := delta.Empty() && !d.streamed && !message.Empty()
	if whole {
		delta = message
	}
	return a.addDelta(d, delta, whole)
}

// ensureDraft returns the draft of a choice, and begins it if need be.
func (a *Assembler) ensureDraft(index int) *draft {
	for len(a.choices) <= index {
		a.choices = append(a.choices, nil)
	}
	if a.choices[index] == nil {
		a.choices[index] = &draft{index: index}
	}
	return a.choices[index]
}

func (a *Assembler) addDelta(d *draft, delta rawjson.Value, whole bool) error {
	out := &a.delta
	*out = Delta{Choice: d.index, head: &a.envelope, chunkFields: a.chunkFields, messageFields: out.messageFields[:0]}
	if err := d.add(delta, whole, out); err != nil {
		return err
	}
	a.kept += len(delta)

	// A choice's fields go out with its delta, or else wait for the end.
	if a.OnDelta != nil && (!out.Empty() || a.choiceFields.Get("logprobs") != nil) {
		out.choiceFields = a.choiceFields
		return a.OnDelta(out)
	}
	for _, field := range a.choiceFields {
		a.kept += len(field.Value)
		d.choiceFields.addMember(field.Name, field.Value, 0)
	}
	return nil
}

// Begun reports whether any choice has arrived.
func (a *Assembler) Begun() bool { return len(a.choices) > 0 }

// Finished reports whether each choice has had its finish reason.
func (a *Assembler) Finished() bool {
	for _, d := range a.choices {
		if d != nil && d.finish == "" {
			return false
		}
	}
	return a.Begun()
}

// Usage returns what the upstream has reported so far.
func (a *Assembler) Usage() Usage {
	usage := ReadUsage(a.usage)
	usage.ServiceTier = cmp.Or(usage.ServiceTier, a.envelope.fields.Get("service_tier").Text())
	return usage
}

// Written returns how many bytes the model has written so far, to estimate from.
func (a *Assembler) Written() int {
	n := 0
	for _, d := range a.choices {
		if d != nil {
			n += d.written
		}
	}
	return n
}

// Reply returns all that has arrived.
func (a *Assembler) Reply() *Reply {
	r := &Reply{Usage: a.Usage(), envelope: a.envelope}
	first := a.ensureDraft(0)
	r.Choice = first.choice()
	r.Message = first.message(r.Choice)
	for index := 1; index < len(a.choices); index++ {
		r.others = append(r.others, a.ensureDraft(index).choice())
	}
	return r
}
