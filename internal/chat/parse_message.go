package chat

import "toolgate/internal/rawjson"

// messageFault is what is wrong with a message that is valid JSON.
type messageFault struct{ field, problem string }

func (f *messageFault) Error() string { return "message" + f.field + " " + f.problem }

func scanMessage(s *rawjson.Scanner) (m Message, err error) {
	if kind := s.Peek(); kind != rawjson.Map {
		if _, err := s.Skip(); err != nil {
			return m, err
		}
		return m, &messageFault{"", "must be an object, not " + kind.String()}
	}
	var role rawjson.Value
	m.Raw, err = s.Object(func(name []byte) (err error) {
		switch string(name) {
		case "role":
			return scanOnce(s, ".role", &role)
		case "tool_calls":
			return scanOnce(s, ".tool_calls", &m.calls)
		case nativeField:
			return &messageFault{"." + nativeField, "is the proxy's own; leave it out"}
		case "content":
			if m.content != nil || s.Peek() != rawjson.List {
				return scanOnce(s, ".content", &m.content)
			}
			m.content, err = s.Array(func() error { return m.scanPart(s) })
		default:
			_, err = s.Skip()
		}
		return err
	})
	if err != nil {
		return m, err
	}
	m.Role = roleName(role)
	return m, m.check()
}

func scanOnce(s *rawjson.Scanner, field string, into *rawjson.Value) (err error) {
	if *into != nil {
		return &messageFault{field, "occurs twice; send it once"}
	}
	*into, err = s.Skip()
	return err
}

// scanPart weighs one part of the content. Only known media count as
// attachments: a part of any other type may be text to the upstream.
func (m *Message) scanPart(s *rawjson.Scanner) error {
	if s.Peek() != rawjson.Map {
		_, err := s.Skip()
		return err
	}
	media := 0
	_, err := s.Object(func(name []byte) error {
		value, err := s.Skip()
		switch string(name) {
		case "image_url", "input_audio", "file", "video_url", "audio_url":
			if !value.Empty() {
				media += len(value)
			}
		}
		return err
	})
	if media > 0 {
		m.attachments++
		m.attachmentBytes += media
	}
	return err
}

func (m *Message) check() error {
	switch content, calls := m.content.Kind(), m.calls.Kind(); {
	case m.Role == "":
		return &messageFault{".role", `must be a string such as "user"`}
	case content != rawjson.None && content != rawjson.String && content != rawjson.List:
		return &messageFault{".content", "must be a string or an array of parts, not " + content.String()}
	case calls != rawjson.None && calls != rawjson.List:
		return &messageFault{".tool_calls", "must be an array, not " + calls.String()}
	}
	return nil
}

// roleName spares the usual roles an allocation.
func roleName(role rawjson.Value) string {
	for _, usual := range [...]string{"user", "assistant", "tool", "system"} {
		if string(role.Escaped()) == usual {
			return usual
		}
	}
	return role.Text()
}
