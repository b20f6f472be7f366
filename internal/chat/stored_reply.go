package chat

import (
	"cmp"
	"encoding/json"

	"toolgate/internal/rawjson"
)

// Replies, deltas and usage are stored so that an answer can be given again, to
// the byte. Each stored form is the type's exported fields with the others beside.

type storedEnvelope struct {
	ID, Model, Created rawjson.Value  `json:",omitempty"`
	Fields             rawjson.Object `json:",omitempty"`
}

func (e envelope) stored() storedEnvelope   { return storedEnvelope{e.id, e.model, e.created, e.fields} }
func (e storedEnvelope) envelope() envelope { return envelope{e.ID, e.Model, e.Created, e.Fields} }

type storedChoice struct {
	Choice
	Index                       int            `json:",omitempty"`
	MessageFields, ChoiceFields rawjson.Object `json:",omitempty"`
}

type storedReply struct {
	Choices  []storedChoice
	Message  Message
	Usage    Usage
	Envelope Verbatim       `json:",omitzero"`
	Head     storedEnvelope `json:",omitzero"`
}

// MarshalJSON writes the stored form.
func (r *Reply) MarshalJSON() ([]byte, error) {
	s := storedReply{Message: r.Message, Usage: r.Usage, Envelope: r.Envelope, Head: r.envelope.stored()}
	for _, c := range append([]Choice{r.Choice}, r.others...) {
		s.Choices = append(s.Choices, storedChoice{c, c.index, c.messageFields, c.choiceFields})
	}
	return json.Marshal(s)
}

// UnmarshalJSON reads the stored form.
func (r *Reply) UnmarshalJSON(raw []byte) error {
	var s storedReply
	err := json.Unmarshal(raw, &s)
	*r = Reply{Message: s.Message, Usage: s.Usage, Envelope: s.Envelope, envelope: s.Head.envelope()}
	for i, c := range s.Choices {
		c.index, c.messageFields, c.choiceFields = c.Index, c.MessageFields, c.ChoiceFields
		if i == 0 {
			r.Choice = c.Choice
		} else {
			r.others = append(r.others, c.Choice)
		}
	}
	return err
}

type plainDelta Delta

type storedDelta struct {
	plainDelta
	ReasoningKey                string         `json:",omitempty"`
	MessageFields, ChoiceFields rawjson.Object `json:",omitempty"`
	Head                        storedEnvelope `json:",omitzero"`
}

// MarshalJSON writes the stored form.
func (d *Delta) MarshalJSON() ([]byte, error) {
	head := cmp.Or(d.head, &envelope{}).stored()
	head.Fields = d.chunkFields
	return json.Marshal(storedDelta{plainDelta(*d), d.reasoningKey, d.messageFields, d.choiceFields, head})
}

// UnmarshalJSON reads the stored form.
func (d *Delta) UnmarshalJSON(raw []byte) error {
	var s storedDelta
	err := json.Unmarshal(raw, &s)
	*d = Delta(s.plainDelta)
	d.reasoningKey, d.messageFields, d.choiceFields = s.ReasoningKey, s.MessageFields, s.ChoiceFields
	d.head, d.chunkFields = new(s.Head.envelope()), s.Head.Fields
	return err
}

type plainUsage Usage

type storedUsage struct {
	plainUsage
	Reported string `json:",omitempty"`
}

// MarshalJSON writes the stored form.
func (u Usage) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedUsage{plainUsage(u), u.reported})
}

// UnmarshalJSON reads the stored form.
func (u *Usage) UnmarshalJSON(raw []byte) error {
	var s storedUsage
	err := json.Unmarshal(raw, &s)
	*u = Usage(s.plainUsage)
	u.reported = s.Reported
	return err
}
