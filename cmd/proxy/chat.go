package main

import (
	"context"
	"os"
	"strings"

	"toolgate/internal/repl"
)

type chatCmd struct {
	Prompt  []string `arg:"" optional:"" help:"One message to send. Without it, messages are read from the input."`
	URL     string   `default:"http://127.0.0.1:8686/v1" help:"The proxy's base URL."`
	Key     string   `env:"OPENAI_API_KEY" placeholder:"KEY" help:"The API key, if the proxy or its upstream needs one."`
	Model   string   `short:"m" placeholder:"NAME" help:"The model. Needed unless the proxy offers only one."`
	Session string   `placeholder:"NAME" help:"A named session, whose files are still there next time."`
	Attach  []string `placeholder:"FILE" sep:"none" help:"A file to send with the first message. May be repeated."`
}

func (chatCmd) Help() string {
	return `Answers go to standard output; tool activity and cost go to standard error. In a conversation, /help lists the commands.

Examples:

  toolgate chat --model gpt-5-mini
  toolgate chat --attach sales.csv "Plot the revenue by month"
  toolgate chat --session report --url https://toolgate.example.com/v1`
}

func (c chatCmd) Run(ctx context.Context) error {
	return repl.Run(ctx, repl.Options{
		URL: c.URL, Key: c.Key, Model: c.Model, Session: c.Session, Files: c.Attach, Prompt: strings.Join(c.Prompt, " "),
		In: os.Stdin, Out: os.Stdout, Status: os.Stderr,
	})
}
