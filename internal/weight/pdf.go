package weight

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"io"
	"regexp"
)

var (
	streamMark = regexp.MustCompile(`>>(?:\s|%[^\r\n]*)*stream`) // the word alone may stand in a title
	pageMark   = regexp.MustCompile(`/Type\s*/Page\b`)
	filterList = regexp.MustCompile(`/Filter\s*\[?([^\]>]*)`)
	filterName = regexp.MustCompile(`/\w+Decode\b`)
)

// pdf bounds a PDF by a token for each byte of it, unpacked, and pageTokens for the picture
// that a vendor makes of each page. It reports false for one that it cannot look into, and gives up at limit.
func pdf(file []byte, pageTokens, limit int64) (tokens int64, ok bool) {
	var pages, streams, text int64
	read := func(part []byte) {
		pages += int64(len(pageMark.FindAllIndex(part, -1)))
		text += int64(len(part))
	}
	if bytes.Contains(file, []byte("/Encrypt")) {
		return 0, false
	}
	for rest := file; len(rest) > 0 && text < limit; {
		var head, stream []byte
		head, stream, rest = cutStream(rest)
		if text+int64(len(head)) >= limit {
			return limit, true
		}
		read(head)
		if len(stream) == 0 {
			continue
		}
		unpacked, ok := unpack(head, stream, limit-text)
		if !ok {
			return 0, false
		}
		read(unpacked)
		streams++
	}
	if streams < pages { // so pages share what they show
		text *= pages
	}
	return min(text+pages*pageTokens, limit), pages > 0
}

// cutStream cuts a file around its first stream, if it has any.
func cutStream(file []byte) (head, stream, rest []byte) {
	at := streamMark.FindIndex(file)
	if at == nil {
		return file, nil, nil
	}
	stream, rest, _ = bytes.Cut(file[at[1]:], []byte("endstream"))
	return file[:at[1]], stream, rest
}

// unpack returns up to limit bytes of what a stream holds, which is nothing
// for a picture. head is what stands before it, and ends in its dictionary.
func unpack(head, stream []byte, limit int64) (_ []byte, ok bool) {
	dictionary := head[max(bytes.LastIndex(head, []byte(" obj")), 0):]
	list := filterList.Find(dictionary)
	switch filters := filterName.FindAll(list, 3); {
	case bytes.Contains(dictionary, []byte("/Image")) && bytes.Contains(dictionary, []byte("/Width")):
		return nil, true
	case list == nil:
		return stream[:min(int64(len(stream)), limit)], !bytes.Contains(dictionary, []byte("#")) // an escape may hide a filter
	case len(filters) == 0:
		return nil, false
	default:
		var content io.Reader = bytes.NewReader(bytes.TrimLeft(stream, "\r\n"))
		for _, filter := range filters {
			if content, ok = decoder(string(filter), content); !ok {
				return nil, false
			}
		}
		unpacked, err := io.ReadAll(io.LimitReader(content, limit))
		return unpacked, err == nil && len(filters) < 3
	}
}

func decoder(filter string, packed io.Reader) (io.Reader, bool) {
	switch filter {
	case "/FlateDecode":
		content, err := zlib.NewReader(packed)
		return content, err == nil
	case "/ASCII85Decode":
		text, err := io.ReadAll(io.LimitReader(packed, 4<<20))
		text, _, ended := bytes.Cut(text, []byte("~>"))
		return ascii85.NewDecoder(bytes.NewReader(text)), err == nil && ended
	}
	return nil, false
}
