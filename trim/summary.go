package trim

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxSummaryBytes = 640 // with its JSON, at its longest
	maxToolsNamed   = 8
)

// plainName keeps anything that could pass for an instruction out of the system message.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,40}$`)

// summarise describes messages without a model's help, so that it costs nothing
// and is the same every time.
func summarise(messages []Message) string {
	hash, size := sha256.New(), 0
	var tools []string
	for _, m := range messages {
		hash.Write(m.JSON)
		size += len(m.JSON)
		for _, name := range gjson.GetBytes(m.JSON, "tool_calls.#.function.name").Array() {
			if len(tools) < maxToolsNamed && !slices.Contains(tools, name.Str) && plainName.MatchString(name.Str) {
				tools = append(tools, name.Str)
			}
		}
	}
	called := ""
	if len(tools) > 0 {
		called = " They include calls to " + strings.Join(tools, ", ") + "."
	}
	return fmt.Sprintf("[To fit the context window, %d earlier messages of this conversation were left out (%d bytes, hash %x).%s "+
		"Read files again if you need them.]", len(messages), size, hash.Sum(nil)[:6], called)
}
