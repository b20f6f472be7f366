package chat

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolgate/internal/rawjson"
)

const maxCalls = 1024

// callDrafts are a choice's tool calls while they arrive.
type callDrafts []*callDraft

// A callDraft is a call so far, or one fragment of it.
type callDraft struct {
	id, index, name string
	custom          bool
	arguments       []byte // escaped, because a fragment may end inside a character
	fields          joined // unknown keys of the call
	targetFields    joined // unknown keys of its function
}

func readFragment(raw rawjson.Value) *callDraft {
	f := &callDraft{}
	for name, value := range raw.Members() {
		switch key := string(name); {
		case value.Kind() == rawjson.None || key == "type":
		case key == "id":
			f.id = value.Text()
		case key == "index":
			f.index = string(value)
		case key == "function" || key == "custom":
			// Some servers send both, one of them blank.
			f.custom = f.custom || key == "custom" && !value.Get("name").Or(value.Get("input")).Empty()
			f.readTarget(value)
		default:
			f.fields.addMember(key, value, 0)
		}
	}
	return f
}

func (f *callDraft) readTarget(target rawjson.Value) {
	for name, value := range target.Members() {
		switch key := string(name); {
		case value.Kind() == rawjson.None:
		case key == "name":
			f.name = cmp.Or(value.Text(), f.name)
		case key != "arguments" && key != "input":
			f.targetFields.addMember(key, value, 0)
		case value.Kind() == rawjson.String:
			f.arguments = append(f.arguments, value.Escaped()...)
		default: // an object, where the format wants it as a string
			f.arguments = rawjson.Quote(string(value)).Escaped()
		}
	}
}

// add takes in a delta's fragments, or a whole message's calls.
func (c *callDrafts) add(fragments rawjson.Value, whole bool) error {
	for raw := range fragments.Items() {
		f := readFragment(raw)
		earlier := c.find(f)
		switch {
		case !whole && earlier != nil && f.repeats(earlier):
			earlier.absorbFields(f)
		case !whole && earlier != nil && !f.follows(earlier):
			earlier.absorb(f)
		case len(*c) == maxCalls:
			return fmt.Errorf("%w: it makes more than %d tool calls", ErrMalformed, maxCalls)
		default:
			*c = append(*c, f)
		}
	}
	return nil
}

// find returns the call that a fragment seems to belong to: by id, else by
// index, else the last. Ids may repeat, and indexes may be anything.
func (c callDrafts) find(f *callDraft) *callDraft {
	if len(c) == 0 {
		return nil
	}
	var byID, byIndex *callDraft
	for _, call := range c {
		sameIndex := f.index == "" || call.index == "" || f.index == call.index
		if f.id != "" && call.id == f.id && (sameIndex || f.name == "") && (byID == nil || sameIndex) {
			byID = call
		}
		if sameIndex {
			byIndex = call
		}
	}
	switch {
	case byID != nil:
		return byID
	case f.name == "" && (f.id == "" || len(f.arguments) > 0 && byIndex != nil):
		return cmp.Or(byIndex, c[len(c)-1])
	case f.id != "" && byIndex != nil && byIndex.id != "":
		return nil
	}
	return byIndex
}

// repeats reports whether the fragment is the whole of an earlier call, sent again.
func (f *callDraft) repeats(earlier *callDraft) bool {
	switch {
	case f.id != "" && f.id != earlier.id, f.id == "" && earlier.id == "" && f.index == "": // two calls that are alike
		return false
	case f.name != "" && f.name != earlier.name, len(f.arguments) == 0:
		return false
	}
	return (f.arguments[0] == '{' || f.name != "") && earlier.complete() && bytes.Equal(f.canonical(), earlier.canonical())
}

func (f *callDraft) canonical() []byte {
	return Call{Arguments: string(rawjson.Unescape(nil, f.arguments))}.appendCanonicalArguments(nil)
}

// follows reports whether the fragment starts a call, though its id and index are an earlier one's.
func (f *callDraft) follows(earlier *callDraft) bool {
	switch {
	case f.name == "" || earlier.name == "":
		return false
	case f.name != earlier.name: // unless the name itself comes in pieces
		return len(f.arguments) > 0 || len(earlier.arguments) > 0 || f.index == ""
	}
	return bytes.HasPrefix(f.arguments, []byte("{")) && earlier.complete()
}

func (f *callDraft) complete() bool {
	_, err := rawjson.Parse(rawjson.Unescape(nil, f.arguments))
	return err == nil
}

func (f *callDraft) absorb(next *callDraft) {
	f.id, f.custom = cmp.Or(f.id, next.id), f.custom || next.custom
	if next.name != f.name {
		f.name += next.name
	}
	if string(f.arguments) == "{}" && len(next.arguments) > 0 && !f.custom {
		f.arguments = nil // it only held the place
	}
	f.arguments = append(f.arguments, next.arguments...)
	f.absorbFields(next)
}

func (f *callDraft) absorbFields(next *callDraft) {
	for _, field := range next.fields.object() {
		f.fields.addMember(field.Name, field.Value, 0)
	}
	for _, field := range next.targetFields.object() {
		f.targetFields.addMember(field.Name, field.Value, 0)
	}
}

func (c callDrafts) finish() []Call {
	var calls []Call
	for _, f := range c {
		if f.name != "" || len(f.arguments) > 0 {
			calls = append(calls, f.call())
		}
	}
	return slices.Clip(calls)
}

func (f *callDraft) call() Call {
	call := Call{ID: f.id, Name: f.name, Arguments: string(rawjson.Unescape(nil, f.arguments))}
	if call.ID == "" {
		call.ID = newCallID()
	}
	kind := "custom"
	if !f.custom {
		kind = "function"
		if strings.TrimSpace(call.Arguments) == "" || call.Arguments == "null" {
			call.Arguments = "{}"
		}
		call.Arguments = MendArguments(call.Arguments)
	}
	known := rawjson.Object{{Name: "id", Value: rawjson.Null}, {Name: "type", Value: rawjson.Null}, {Name: kind, Value: f.targetFields.object().Value()}}
	call.Raw = append(known, f.fields.object()...).Value()
	call.Raw = call.object().Value()
	return call
}
