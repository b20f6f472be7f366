package responses

import (
	"strconv"

	"toolgate/internal/rawjson"
)

// events numbers and frames a response's events. A nil *events discards them, for a client that takes no stream.
type events struct {
	write    func(frame []byte) // the frame lasts only during the call
	sequence int
	frame    []byte
}

// begin opens an event of the type "response."+kind.
func (e *events) begin(kind string) []byte { return e.beginAs("response.", kind) }

func (e *events) beginAs(prefix, kind string) []byte {
	frame := append(append(append(e.frame[:0], "event: "...), prefix...), kind...)
	frame = append(append(append(frame, "\ndata: {\"type\":\""...), prefix...), kind...)
	return strconv.AppendInt(append(frame, `","sequence_number":`...), int64(e.sequence), 10)
}

func (e *events) end(frame []byte) {
	frame = append(frame, "}\n\n"...)
	e.frame = frame
	e.write(e.frame)
	e.sequence++
}

// send sends an event whose members are given as to rawjson.Build, after those of at.
func (e *events) send(kind string, at rawjson.Object, pairs ...any) {
	if e != nil {
		e.end(appendMembers(at.AppendMembers(e.begin(kind)), rawjson.Build(pairs...)))
	}
}

// relay sends an upstream's event of any type.
func (e *events) relay(kind string, event rawjson.Object) {
	if e == nil {
		return
	}
	frame := e.beginAs("", kind)
	for _, m := range event {
		if m.Name != "type" && m.Name != "sequence_number" {
			frame = append(rawjson.AppendName(frame, m.Name), m.Value...)
		}
	}
	e.end(frame)
}

// appendMembers adds an object's members to one that is being written. Line
// breaks can stand only between JSON's tokens, and would end the event.
func appendMembers(dst []byte, object rawjson.Value) []byte {
	if object.Empty() {
		return dst
	}
	start := len(dst)
	dst = append(append(dst, ','), object[1:len(object)-1]...)
	for i, c := range dst[start:] {
		if c == '\n' || c == '\r' {
			dst[start+i] = ' '
		}
	}
	return dst
}
