package chattest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// decodeObject refuses doubled names, which clients resolve in different ways.
func decodeObject(raw []byte) (object, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid(raw) {
		return nil, errors.New("not a JSON object")
	}
	fields := object{}
	for decoder.More() {
		token, _ := decoder.Token()
		name, _ := token.(string)
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		if fields[name] != nil {
			return nil, fmt.Errorf("%q occurs twice", name)
		}
		fields[name] = value
	}
	return fields, nil
}

// take decodes a required field and removes it.
func take(fields object, name string, into any) error {
	raw, ok := fields[name]
	if !ok {
		return fmt.Errorf("%q is missing", name)
	}
	delete(fields, name)
	if err := json.Unmarshal(raw, into); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return nil
}
