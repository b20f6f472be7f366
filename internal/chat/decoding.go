package chat

import (
	"bytes"

	"toolgate/internal/rawjson"
)

// These methods let the decoder of another API feed an Assembler without making
// chunks. They build the first choice, and copy what they keep.

// Begin notes the answer's id, model and time of creation. Any may be nil.
func (a *Assembler) Begin(id, model, created rawjson.Value) {
	keepFirst(&a.envelope.id, id)
	keepFirst(&a.envelope.model, model)
	keepFirst(&a.envelope.created, created)
}

// NewDelta returns an empty delta for AddDelta, in the memory of the one before.
func (a *Assembler) NewDelta() *Delta {
	a.delta = Delta{head: &a.envelope}
	return &a.delta
}

// AddDelta takes in a delta's Content, Reasoning and Refusal, and passes it to
// OnDelta, also if it only has an Event.
func (a *Assembler) AddDelta(delta *Delta) error {
	size := len(delta.Content) + len(delta.Reasoning) + len(delta.Refusal)
	if size > 0 {
		d := a.ensureDraft(0)
		d.text.WriteString(delta.Content)
		d.refusal.WriteString(delta.Refusal)
		if delta.Reasoning != "" {
			d.messageFields.addMember("reasoning_content", rawjson.Quote(delta.Reasoning), 0)
		}
		d.written += size
	}
	if err := a.Keep(size); err != nil || a.OnDelta == nil || size == 0 && delta.Event.JSON == nil {
		return err
	}
	return a.OnDelta(delta)
}

// AddCall takes in one whole call, in the form that it has in a message.
func (a *Assembler) AddCall(call rawjson.Value) error {
	d := a.ensureDraft(0)
	d.written += len(call)
	if err := d.calls.add(rawjson.Array(call), true); err != nil {
		return err
	}
	return a.Keep(len(call))
}

// Keep counts bytes that a decoder holds on to, and fails beyond MaxAnswerSize.
func (a *Assembler) Keep(size int) error {
	a.kept += size
	if a.kept > MaxAnswerSize {
		return errTooLarge
	}
	return nil
}

// AddUsage takes in a usage object in any vendor's form. Its members replace
// those of an earlier one, and the rest of that stays.
func (a *Assembler) AddUsage(usage rawjson.Value) {
	merged := rawjson.Value(a.usage).Object()
	for name, value := range usage.Members() {
		if value.Kind() != rawjson.None && len(merged) < maxFields {
			merged.Set(string(name), value)
		}
	}
	a.noteUsage(merged.Value())
}

// SetField notes a top-level field for chat clients, such as service_tier.
func (a *Assembler) SetField(name string, value rawjson.Value) {
	if value.Kind() != rawjson.None {
		a.envelope.fields.Set(name, bytes.Clone(value))
	}
}

// Finish marks the answer as complete, for a reason in any vendor's words.
func (a *Assembler) Finish(reason string) { a.ensureDraft(0).finish = reason }
