package trim

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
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
		for call := range m.value().Get("tool_calls").Items() {
			name := call.Get("function", "name").Text()
			if len(tools) < maxToolsNamed && !slices.Contains(tools, name) && plainName.MatchString(name) {
				tools = append(tools, name)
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
