package config

import (
	"errors"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadAtMost reads all of r, unless that is more than limit.
func ReadAtMost(r io.Reader, limit Size) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if Size(len(data)) > limit {
		return nil, errors.New("it is larger than " + limit.String())
	}
	return data, err
}

// readFile leaves the path out of its error, for the caller to name.
func readFile(path string, limit Size) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	return ReadAtMost(file, limit)
}

// ToUTF8 undoes what Windows editors and shells do to text: a byte-order mark, and UTF-16.
func ToUTF8(data []byte) []byte {
	assumed := encoding.Nop
	if len(data) >= 2 && data[1] == 0 {
		assumed = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	} else if len(data) >= 2 && data[0] == 0 {
		assumed = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(assumed.NewDecoder()), data) // these replace what they cannot read
	return text
}
