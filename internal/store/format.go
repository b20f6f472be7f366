package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// format is the version of the layout of tables and Redis keys.
const format = 1

// ErrNewerFormat is wrapped by the refusal of data that a later release wrote.
var ErrNewerFormat = errors.New("it was written by a newer Toolgate; upgrade this one")

func checkVersion(what string, found, known int) error {
	if found > known {
		return fmt.Errorf("%s has format %d, and this release reads up to %d: %w", what, found, known, ErrNewerFormat)
	}
	return nil
}

// CheckFormat stamps a new store with this release's format, and refuses one
// that bears a newer stamp. Call it once, before any other use.
func CheckFormat(ctx context.Context, s Store) error {
	stamped, err := s.Swap(ctx, "", "format", nil, []byte(strconv.Itoa(format)), 0)
	if stamped || err != nil {
		return err
	}
	values, err := s.Get(ctx, "", "format")
	if err != nil {
		return err
	}
	found, err := strconv.Atoi(string(values[0]))
	if err != nil {
		return fmt.Errorf("the store's format stamp is %q, not a number: give Toolgate a database of its own", values[0])
	}
	return checkVersion("the store", found, format)
}

// Unmarshal decodes a stored JSON object whose "v" field is its format version,
// and refuses a version above known. what names the record in errors.
func Unmarshal(what string, data []byte, known int, into any) error {
	var header struct {
		V int `json:"v"`
	}
	err := json.Unmarshal(data, &header)
	if err == nil {
		if err := checkVersion(what, header.V, known); err != nil {
			return err
		}
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", what, err)
	}
	return nil
}
