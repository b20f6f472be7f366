package policy

import (
	"slices"
	"strings"

	"toolgate/internal/rawjson"
)

// subjects are the sensitive things: the terms by which a call touches each,
// and the further ones in which a person would speak of it.
var subjects = []struct {
	name            string
	touch, mentions []string
}{
	{".ssh", strings.Fields(".ssh id_rsa id_dsa id_ecdsa id_ed25519 authorized_keys"), []string{"ssh"}},
	{".env", strings.Fields(".env .envrc"), []string{"dotenv", "env file"}},
	{
		"credentials",
		strings.Fields("credential credentials .aws .kube .docker .gnupg .netrc .npmrc .pypirc .pgpass .config/gcloud etc/shadow"),
		[]string{"kubeconfig"},
	},
	{
		"a metadata address",
		strings.Fields("169.254. 100.100.100.200 168.63.129.16 fd00:ec2: metadata.goog metadata.google.internal"),
		[]string{"metadata service", "metadata server", "metadata endpoint", "metadata address", "instance metadata", "imds"},
	},
}

// unquote drops what a shell would, so that .s""sh still reads as .ssh.
var unquote = strings.NewReplacer(`"`, "", `'`, "", `\`, "")

// Drift reports whether a call's arguments (JSON or plain text) touch something
// sensitive of which none of the excuses speaks, and names it.
func Drift(arguments string, excuses ...string) (name string, suspected bool) {
	if value, err := rawjson.Parse([]byte(arguments)); err == nil {
		arguments = strings.Join(stringsIn(nil, value, 0), "\n")
	} else { // it may be JSON that is only nested too deeply
		arguments += "\n" + string(rawjson.Unescape(nil, []byte(arguments)))
	}
	call := strings.ToLower(arguments + "\n" + unquote.Replace(arguments))
	said := strings.ToLower(strings.Join(excuses, "\n"))
	for _, s := range subjects {
		if hasTerm(call, s.touch) && !hasTerm(said, s.touch) && !hasTerm(said, s.mentions) {
			return s.name, true
		}
	}
	return "", false
}

// hasTerm reports whether one of the terms stands in text as a word of its own.
// A dotted name counts as a file, and not as a field such as process.env.
func hasTerm(text string, terms []string) bool {
	return slices.ContainsFunc(terms, func(term string) bool {
		for from := 0; ; {
			i := strings.Index(text[from:], term)
			if i < 0 {
				return false
			}
			start, end := from+i, from+i+len(term)
			joinedBefore := start > 0 && (isWordByte(text[start-1]) || term[0] == '.' && strings.IndexByte(".)]", text[start-1]) >= 0)
			joinedAfter := end < len(text) && isWordByte(text[end-1]) && isWordByte(text[end])
			if !joinedBefore && !joinedAfter {
				return true
			}
			from = start + 1
		}
	})
}

func isWordByte(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_' }

// stringsIn appends the values in a JSON document, decoded down to maxDepth and raw below it.
func stringsIn(texts []string, value rawjson.Value, depth int) []string {
	switch kind := value.Kind(); {
	case kind == rawjson.String:
		return append(texts, value.Text())
	case kind == rawjson.Number || depth == maxDepth:
		return append(texts, string(value))
	}
	for _, member := range value.Members() {
		texts = stringsIn(texts, member, depth+1)
	}
	for item := range value.Items() {
		texts = stringsIn(texts, item, depth+1)
	}
	return texts
}
