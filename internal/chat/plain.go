package chat

import "toolgate/internal/rawjson"

// PlainMessage returns a message that is the same in another API, with no copy.
// The caller has scanned raw, and found only the role and a string as content.
func PlainMessage(raw rawjson.Value, role string, content rawjson.Value) Message {
	return Message{Role: role, Raw: raw, indexed: true, content: content}
}
