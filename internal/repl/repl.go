// Package repl is the terminal client of the chat command. It is an ordinary
// OpenAI client: it keeps the visible messages and sends them all each time.
package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
)

// Options say whom to talk to, and through what.
type Options struct {
	URL, Key string
	Model    string   // may be empty if the proxy offers only one
	Session  string   // the name of a session to join
	Files    []string // to attach to the first message
	Prompt   string   // if set, the only message

	In          *os.File
	Out, Status *os.File // answers go to Out, and all else to Status
}

const help = `/attach FILE   send a file with the next message
/model [NAME]  list the models, or change to one
/new           start a new conversation
/quit          leave; so does Ctrl-D
Ctrl-C stops an answer. End a line with \ to go on in the next.`

type repl struct {
	*conversation
	screen *screen
	total  float64 // dollars since the program began
}

// Run chats until the input ends. Unless a person is typing, the first failure ends it.
func Run(ctx context.Context, options Options) error {
	r := &repl{conversation: newConversation(options), screen: newScreen(options.Out, options.Status)}
	for _, name := range options.Files {
		if err := r.attach(name); err != nil {
			return printable(err)
		}
	}
	if err := r.chooseModel(ctx); err != nil {
		return printable(err)
	}
	if options.Prompt != "" {
		return printable(r.send(ctx, options.Prompt))
	}
	input := newInput(options.In, options.Status)
	if input.typed() {
		r.screen.note(fmt.Sprintf("Talking to %s at %s. /help lists the commands.\n", r.model, options.URL))
	}
	for {
		message, err := input.next()
		if err == nil {
			err = r.handle(ctx, message)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		switch {
		case err == io.EOF: //nolint:errorlint // one that a broken connection wraps is a failure
			return nil
		case err != nil && !input.typed():
			return printable(err)
		case err != nil:
			r.screen.failure(err)
		}
	}
}

// handle acts on one message or command. It returns io.EOF to leave.
func (r *repl) handle(ctx context.Context, message string) error {
	command, argument, _ := strings.Cut(strings.TrimSpace(message), " ")
	argument = strings.TrimSpace(argument)
	switch command {
	case "":
	case "/quit", "/exit":
		return io.EOF
	case "/help":
		r.screen.note(help + "\n")
	case "/new":
		r.reset()
		r.screen.note("This is a new conversation.\n")
	case "/attach":
		if err := r.attach(argument); err != nil {
			return err
		}
		r.screen.note("It goes with your next message.\n")
	case "/model":
		return r.changeModel(ctx, argument)
	default:
		return r.send(ctx, message) // a message may well begin with a path
	}
	return nil
}

func (r *repl) changeModel(ctx context.Context, name string) error {
	if name != "" {
		r.model = name
		r.screen.note("Talking to " + name + ".\n")
		return nil
	}
	names, err := r.models(ctx)
	if err == nil {
		r.screen.note(strings.Join(names, "\n") + "\n")
	}
	return err
}

// send shows the answer to one message as it comes.
func (r *repl) send(ctx context.Context, text string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	bill, err := r.ask(ctx, text, r.screen)
	if errors.Is(err, errStopped) {
		r.screen.note("") // ends the line with the terminal's ^C
	}
	r.screen.endLine()
	if err != nil {
		return err
	}
	r.total += bill.Toolgate.CostUSD
	for _, notice := range bill.Toolgate.Notices {
		r.screen.note(notice)
	}
	r.screen.note(bill.summary(r.total) + "\n")
	return nil
}
