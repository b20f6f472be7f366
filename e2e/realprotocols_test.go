//go:build realmodel

package e2e

import (
	"fmt"
	"os"
	"testing"
)

// TestRealModelOnEveryProtocol has each kind of client ask over each protocol that llama.cpp serves.
func TestRealModelOnEveryProtocol(t *testing.T) {
	apis, config := []string{"chat", "responses", "messages"}, "profiles: {default: {tools: [terminal], limits: {iterations: 3}}}\nupstreams:\n"
	for _, api := range apis {
		config += fmt.Sprintf("  - {name: %s, api: %[1]s, models: [%[1]s], base_url: %s/v1, tool_calls: native, timeout: 10m}\n", api, os.Getenv("REAL_MODEL_URL"))
	}
	p := startProxy(t, setup{Config: config})
	for _, client := range speakers {
		for _, api := range apis {
			for _, stream := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s on %s/stream=%t", client.name, api, stream), func(t *testing.T) {
					pair := pairing{t, client, p.In(t).With("Anthropic-Version", "2023-06-01"), object{"model": api, "stream": stream, "temperature": 0}}
					answer := pair.say(client.ask(question{text: "Run this: expr 1234 + 4321"})).text
					wantContains(t, answer, "It printed")
					if api == "chat" { // on the other routes, this tiny model answers without a call
						wantContains(t, answer, "5555")
					}
				})
			}
		}
	}
}
