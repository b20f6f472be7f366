package chat

import (
	"bytes"
	"strings"
	"testing"
)

func largePart(filler string) Part {
	data := strings.Repeat(filler, maxPooled)
	return Part{Type: "file", Raw: []byte(`{"type":"file", "cache_control":{}, "file":{"filename":"a\u00e9","file_data":"` + data + `"},"n":[1.0]}`)}
}

func TestALargeAttachmentHasTheCanonicalFormOfACopiedOne(t *testing.T) {
	for _, filler := range []string{"ab", `\/`} {
		part := largePart(filler)
		var got bytes.Buffer
		User("").WithParts([]Part{part, TextPart("text"), part}).Canonical(&got)
		field := appendFieldFunc(nil, 'p', func(dst []byte) []byte {
			return appendSorted(dst, part.Raw.With("cache_control", nil), 0)
		})
		want := bytes.Join([][]byte{appendField(appendField(nil, 'r', "user"), 't', "text"), field, field}, nil)
		if !bytes.Equal(got.Bytes(), want) {
			t.Errorf("with %q, got %.200q, want %.200q", filler, got.Bytes(), want)
		}
	}
}

func TestARequestsPiecesShareItsLargeMessages(t *testing.T) {
	large := User("").WithParts([]Part{largePart("ab")})
	r := &Request{Model: "m", Messages: []Message{large, User("small"), large, large}}
	pieces := r.Pieces()
	if !bytes.Equal(bytes.Join(pieces, nil), r.AppendJSON(nil)) || &pieces[1][0] != &large.Raw[0] {
		t.Errorf("got %d pieces, beginning %.100q", len(pieces), pieces)
	}
}
