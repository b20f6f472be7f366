package session

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"io"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// An inline file is one that a message carries. It stays in base64, in the
// request's own bytes, and is decoded each time that it is read.
type inline struct {
	name    string
	encoded []byte
	size    int64
	sum     string // its SHA-256, raw
}

// readInline reads a file part whose file_data is a data URL or bare base64, or
// an image_url part with a data URL.
func readInline(part chat.Part) (f inline, ok bool) {
	switch part.Type {
	case "file":
		file := part.Raw.Get("file")
		f.name = file.Get("filename").Text()
		f.encoded, ok = textOf(file.Get("file_data"))
		if bytes.HasPrefix(f.encoded, []byte("data:")) {
			_, f.encoded, ok = bytes.Cut(f.encoded, []byte(";base64,"))
		}
	case "image_url":
		url, _ := textOf(part.Raw.Get("image_url", "url"))
		for _, extension := range []string{".png", ".jpg", ".gif", ".webp"} {
			if encoded, is := bytes.CutPrefix(url, []byte("data:"+ImageType(extension)+";base64,")); is {
				f.name, f.encoded, ok = "image"+extension, encoded, true
			}
		}
	}
	if !ok {
		return f, false
	}
	f.encoded = bytes.TrimRight(f.encoded, "=\r\n")
	hash := sha256.New()
	size, err := io.Copy(hash, f.open())
	f.size, f.sum = size, string(hash.Sum(nil))
	return f, err == nil
}

// textOf returns a JSON string's text, and copies it only if it has escapes.
func textOf(v rawjson.Value) (text []byte, ok bool) {
	if bytes.IndexByte(v, '\\') >= 0 {
		return v.AppendText(nil), v.Kind() == rawjson.String
	}
	return v.Escaped(), v.Kind() == rawjson.String
}

func (f inline) open() io.Reader {
	return base64.NewDecoder(base64.RawStdEncoding, bytes.NewReader(f.encoded))
}

func (f inline) isPDF() bool {
	head, _ := io.ReadAll(io.LimitReader(f.open(), 5)) // readInline has read it all
	return string(head) == "%PDF-"
}
