package chat

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"toolgate/internal/rawjson"
)

var thought = rawjson.Value(`{"type":"thinking","signature":"s"}`)

func TestNativeItemsAreStoredButAreNoPartOfTheMessage(t *testing.T) {
	plain := Assistant("Hello.")
	for _, m := range []Message{plain.WithNative(Messages, thought), plain.WithNative(Messages, thought).WithMoreText("More."), plain.WithNative(Messages, thought).WithText("Other.")} {
		stored, _ := json.Marshal(m)
		var read Message
		if err := json.Unmarshal(stored, &read); err != nil || !bytes.Equal(read.Raw, m.Raw) || !reflect.DeepEqual(read.Native(Messages), m.Native(Messages)) {
			t.Errorf("%s came back as %s, %+v: %v", stored, read.Raw, read.Native(Messages), err)
		}
		if native := read.Native(Messages); len(native.Items) != 1 || native.Edited != (m.Text() == "Other.") || read.Native(Responses).Items != nil {
			t.Errorf("%s has %+v", stored, native)
		}
		if !bytes.Equal(read.appendCanonical(nil, nil), Assistant(m.Text()).appendCanonical(nil, nil)) {
			t.Errorf("%s has another fingerprint", stored)
		}
		if _, err := ParseMessage(stored); err == nil {
			t.Error("a client may send native items")
		}
	}
	if User("a").WithNative(Messages, thought).WithText("b").Native(Messages).Items != nil {
		t.Error("a user's replaced words live on")
	}
}

func TestFormatOnesReasoningBecomesNative(t *testing.T) {
	var m Message
	err := json.Unmarshal([]byte(`{"role":"assistant","toolgate_responses":{"reasoning":[{"encrypted_content":"e"}],"phase":"commentary"}}`), &m)
	if n := m.Native(Responses); err != nil || string(m.Raw) != `{"role":"assistant"}` || len(n.Items) != 2 || !n.Edited || string(m.Signatures()[0]) != `"e"` {
		t.Errorf("%s, %+v: %v", m.Raw, n, err)
	}
}

func TestABuiltMessageEqualsAParsedOne(t *testing.T) {
	built := NewMessage("assistant", []byte(`[{"type":"image_url","image_url":{"url":"u"}}]`),
		rawjson.Member{Name: "name"}, rawjson.Member{Name: "tool_calls", Value: []byte(`[{"id":"a"}]`)})
	if parsed, err := ParseMessage(built.Raw); err != nil || !reflect.DeepEqual(built, parsed) {
		t.Errorf("%+v is not %+v: %v", built, parsed, err)
	}
}
