package chat

import (
	"bytes"
	"slices"
	"strings"

	"toolgate/internal/rawjson"
)

// joined is a value that arrives in fragments. Prose is concatenated, objects
// are merged, lists grow, and of anything else the last counts. A value that
// arrives in one piece keeps its bytes.
type joined struct {
	name   string
	raw    rawjson.Value // unless it has been opened
	opened rawjson.Kind
	inner  []*joined // the members or elements, once opened
	slot   string    // of a list's element: fragments with the same slot are one element
}

const (
	maxJoinDepth = 8
	maxLookBack  = 64
)

func isProse(name string) bool {
	switch name {
	case "text", "summary", "thinking", "thought", "arguments", "input", "data", "transcript":
		return true
	}
	return strings.HasPrefix(name, "reasoning")
}

func (j *joined) add(name string, v rawjson.Value, depth int) {
	kind, before := v.Kind(), max(j.opened, j.raw.Kind())
	switch {
	case v.Empty() && before != rawjson.None:
	case kind == rawjson.String && before == rawjson.String && isProse(name):
		j.raw = append(j.raw[:len(j.raw)-1], v[1:]...)
	case kind == before && (kind == rawjson.Map || kind == rawjson.List) && depth < maxJoinDepth:
		j.open(depth)
		j.merge(v, depth)
	default:
		j.raw, j.opened, j.inner = bytes.Clone(v), rawjson.None, nil
	}
}

func (j *joined) open(depth int) {
	if first := j.raw; j.opened == rawjson.None {
		j.raw, j.opened = nil, first.Kind()
		j.merge(first, depth)
	}
}

func (j *joined) merge(v rawjson.Value, depth int) {
	for name, value := range v.Members() {
		j.addMember(string(name), value, depth)
	}
	for item := range v.Items() {
		j.elementFor(item).add("", item, depth+1)
	}
}

func (j *joined) addMember(name string, v rawjson.Value, depth int) {
	at := slices.IndexFunc(j.inner, func(member *joined) bool { return member.name == name })
	if at < 0 {
		if len(j.inner) == maxFields {
			return
		}
		at, j.inner = len(j.inner), append(j.inner, &joined{name: name})
	}
	j.opened = rawjson.Map
	j.inner[at].add(name, v, depth+1)
}

// elementFor returns the element that a fragment continues, or a new one. Text
// and reasoning continue the element of their type and index until it is
// signed; all else, encrypted reasoning above all, stays whole.
func (j *joined) elementFor(item rawjson.Value) *joined {
	element := &joined{}
	switch kind, index := item.Get("type").Text(), item.Get("index"); kind {
	case "text", "thinking", "reasoning.text", "reasoning.summary":
		element.slot = kind + string(index)
		reach := 1
		if index != nil {
			reach = maxLookBack
		}
		for _, earlier := range slices.Backward(j.inner[max(0, len(j.inner)-reach):]) {
			if earlier.slot == element.slot {
				element = earlier
				break
			}
		}
		if !item.Get("signature").Empty() {
			element.slot = ""
		}
	}
	if element.raw == nil && element.opened == rawjson.None {
		j.inner = append(j.inner, element)
	}
	return element
}

func (j *joined) object() rawjson.Object {
	var object rawjson.Object
	for _, member := range j.inner {
		object = append(object, rawjson.Member{Name: member.name, Value: member.value()})
	}
	return object
}

func (j *joined) value() rawjson.Value {
	switch j.opened {
	case rawjson.Map:
		return j.object().Value()
	case rawjson.List:
		items := make([]rawjson.Value, len(j.inner))
		for i, element := range j.inner {
			items[i] = element.value()
		}
		return rawjson.Array(items...)
	}
	return j.raw
}
