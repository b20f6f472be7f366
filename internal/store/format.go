package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// format is the version of the store as a whole.
const format = 2

// ErrDamaged is wrapped by the refusal of a record that cannot be decoded.
var ErrDamaged = errors.New("damaged")

// ErrNewerFormat is wrapped by the refusal of data that a later release wrote.
var ErrNewerFormat = errors.New("it was written by a newer Toolgate; upgrade this one")

func checkVersion(what string, found, known int) error {
	if found > known {
		return fmt.Errorf("%s has format %d, and this release reads up to %d: %w", what, found, known, ErrNewerFormat)
	}
	return nil
}

// CheckFormat refuses a store that bears a newer release's stamp. It writes nothing.
func CheckFormat(ctx context.Context, s Store) error {
	values, err := s.Get(ctx, "", "format")
	if err != nil {
		return err
	}
	_, err = readStamp(values[0])
	return err
}

// StampFormat gives the store this release's stamp, after which no older release
// starts on it. Nothing is converted: older data is read as it is.
func StampFormat(ctx context.Context, s Store) error {
	return Update(Urgent(ctx), s, "", "format", func(old []byte) ([]byte, time.Duration, error) {
		found, err := readStamp(old)
		if err == nil && found == format {
			err = ErrUnchanged
		}
		return []byte(strconv.Itoa(format)), 0, err
	})
}

func readStamp(stamp []byte) (int, error) {
	if stamp == nil {
		return 0, nil
	}
	found, err := strconv.Atoi(string(stamp))
	if err != nil {
		return 0, fmt.Errorf("the store's format stamp is %q, not a number: give Toolgate a database of its own", stamp)
	}
	return found, checkVersion("the store", found, format)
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
		return fmt.Errorf("%s is %w: %w", what, ErrDamaged, err)
	}
	return nil
}
