package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
)

// maxNamedModel is more than any list of models allows, so a longer name need not be read.
const maxNamedModel = 1024

var errUnreadable = chat.Invalid("", "this key has a list of allowed models, so the proxy must be able to read the body; send one JSON object in UTF-8, or a well-formed form")

// forwardedModel returns the model that a JSON body names, once it is sure that the key may use it.
func forwardedModel(x *front.Exchange, body []byte) (model string, err error) {
	var fields rawjson.Object
	if bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))), []byte("{")) {
		if fields, err = chat.ParseObject(body); err != nil {
			return "", err
		}
	}
	model = fields.Get("model").Text()
	names := []string{model}
	if req := x.Request(); !slices.Contains(x.Key.Profile.Models, "*") {
		if names, err = namedModels(req.URL.RawQuery, req.Header.Get("Content-Type"), body, fields); err != nil {
			return "", err
		}
	}
	for _, name := range names {
		if name != "" {
			err = cmp.Or(err, x.CheckModel(name))
		}
	}
	return model, err
}

// namedModels lists every model that an upstream could read from a forwarded
// request, however lenient its parser. fields are nil unless the body is a JSON object.
func namedModels(query, contentType string, body []byte, fields rawjson.Object) ([]string, error) {
	names := modelsInForm(query)
	for _, field := range fields {
		if !strings.EqualFold(field.Name, "model") || field.Value.Empty() {
			continue
		}
		if field.Value.Kind() != rawjson.String {
			return nil, chat.Invalid(field.Name, "the model must be a string")
		}
		names = append(names, field.Value.Text())
	}
	if err := budgets.Screen(func(name string) []byte { return fields.Get(name) }, nil, true); err != nil {
		return nil, err
	}

	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	switch said := strings.ToLower(contentType); {
	case fields == nil && resemblesJSON(body):
		return nil, errUnreadable
	case strings.Contains(said, "urlencoded"):
		return append(names, modelsInForm(string(body))...), nil
	case strings.Contains(said, "multipart") && len(body) > 0:
		inParts, err := modelsInParts(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]))
		if err != nil || mediaType != "multipart/form-data" {
			return nil, errUnreadable
		}
		return append(names, inParts...), nil
	}
	return names, nil
}

// resemblesJSON also sees UTF-16, UTF-32 and a leading comment, which some parsers take.
func resemblesJSON(body []byte) bool {
	for _, b := range body {
		if b > ' ' && b < 0x80 {
			return b == '{' || b == '[' || b == '/' || b == '#'
		}
	}
	return false
}

func modelsInForm(form string) (names []string) {
	for pair := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		if isModelField(name) {
			value, _ = url.QueryUnescape(value)
			names = append(names, value)
		}
	}
	return names
}

func modelsInParts(parts *multipart.Reader) (names []string, err error) {
	for {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		if name := part.FormName(); name == "" || isModelField(name) { // what has no name here may have one upstream
			value, err := io.ReadAll(io.LimitReader(part, maxNamedModel))
			if err != nil {
				return nil, err
			}
			names = append(names, string(value))
		}
	}
}

func isModelField(name string) bool {
	name, _, _ = strings.Cut(name, "[")
	return strings.EqualFold(strings.TrimSpace(name), "model")
}
