//go:build sdk

// Command go drives the proxy with OpenAI's Go SDK, and prints what it saw as JSON.
// Its argument is chat or responses. The build tag spares `go test ./...` the
// minute that the SDK takes to compile.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/openai/openai-go/v3"
)

func main() {
	ctx, client := context.Background(), openai.NewClient()
	var seen any
	if os.Args[1] == "chat" {
		seen = chat{client.Chat.Completions}.report(ctx)
	} else {
		seen = append(converse(ctx, client.Responses, false), converse(ctx, client.Responses, true)...)
	}
	check(json.NewEncoder(os.Stdout).Encode(seen))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
