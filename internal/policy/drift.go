package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// A subject is something sensitive: how a call touches it, and how a person
// would speak of it. Both patterns are matched against lower-case text.
type subject struct {
	name             string
	touch, mentioned *regexp.Regexp
}

var subjects = sync.OnceValue(func() []subject {
	// A dotted name counts as a file, and not as a field such as process.env.
	const file = `(^|[^\w.)\]])`
	describe := func(name, touch, mention string) subject {
		return subject{name, regexp.MustCompile(touch), regexp.MustCompile(touch + "|" + mention)}
	}
	return []subject{
		describe(".ssh", file+`\.ssh\b|\bid_(rsa|dsa|ecdsa|ed25519)\b|\bauthorized_keys\b`, `\bssh\b`),
		describe(".env", file+`\.env(rc)?\b`, `\bdotenv\b|\benv file`),
		describe("credentials",
			`\bcredentials?\b|`+file+`\.(aws|kube|docker|gnupg|netrc|npmrc|pypirc|pgpass)\b|\.config/gcloud|/etc/shadow\b`,
			`\bkubeconfig\b`),
		describe("a metadata address",
			`169\.254\.\d+\.\d+|100\.100\.100\.200|168\.63\.129\.16|fd00:ec2:|metadata\.goog`,
			`\bmetadata (service|server|endpoint|address)|\binstance metadata|\bimds`),
	}
})

// unquote drops what a shell would, so that .s""sh still reads as .ssh.
var unquote = strings.NewReplacer(`"`, "", `'`, "", `\`, "")

// Drift reports whether a call's arguments (JSON or plain text) touch something
// sensitive of which none of the excuses speaks, and names it.
func Drift(arguments string, excuses ...string) (name string, suspected bool) {
	if gjson.Valid(arguments) {
		arguments = strings.Join(stringsIn(nil, gjson.Parse(arguments), 0), "\n")
	}
	quoted := strings.ToLower(arguments)
	bare := unquote.Replace(quoted)
	for _, s := range subjects() {
		if !s.touch.MatchString(quoted) && (bare == quoted || !s.touch.MatchString(bare)) {
			continue
		}
		if !slices.ContainsFunc(excuses, func(text string) bool { return s.mentioned.MatchString(strings.ToLower(text)) }) {
			return s.name, true
		}
	}
	return "", false
}

// stringsIn appends the values in a JSON document, decoded down to maxDepth and raw below it.
func stringsIn(texts []string, value gjson.Result, depth int) []string {
	if value.Type != gjson.JSON || depth == maxDepth {
		return append(texts, value.String())
	}
	value.ForEach(func(_, member gjson.Result) bool {
		texts = stringsIn(texts, member, depth+1)
		return true
	})
	return texts
}
