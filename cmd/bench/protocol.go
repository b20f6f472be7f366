package main

import (
	"cmp"
	"context"
	"fmt"
)

// A protocol is how a client asks and reads.
type protocol struct {
	route  string // below the base URL
	fields string // each with a comma, and last the name of the list of messages
	system bool   // the system text is a field, and not the first message

	text, delta string // where the words are, in an answer and in an event
	last        string // how the data of a stream's last event begins
}

var (
	chatProtocol     = protocol{route: "/chat/completions", fields: `"messages"`, text: "choices.0.message.content", delta: "choices.0.delta.content", last: "[DONE]"}
	messagesProtocol = protocol{route: "/messages", fields: `"max_tokens":1024,"messages"`, system: true, text: "content.0.text", delta: "delta.text", last: `{"type":"message_stop"`}
)

func responsesProtocol(store bool) protocol {
	return protocol{route: "/responses", fields: fmt.Sprintf(`"store":%t,"input"`, store), text: "output.0.content.0.text", delta: "delta", last: `{"type":"response.completed"`}
}

// The mock's models: one behind each protocol that it speaks.
const (
	chatModel      = "bench"
	messagesModel  = "bench-claude"
	responsesModel = "bench-gpt"
)

// A path is a way through Toolgate. It is compared with the plain proxy passing on what the upstream speaks.
type path struct {
	name             string
	client, upstream protocol
	model            string
}

// compareFront puts the loads of small, large and stream to each path.
func (l *lab) compareFront(ctx context.Context, paths ...path) error {
	contenders, err := l.lineUp(ctx, redis)
	if err != nil {
		return err
	}
	l.row("\tCPU/request\tratio to plain (range)\tlatency p50\tp99")
	for _, shape := range []shape{smallShape, largeShape, streamShape} {
		for _, p := range paths {
			plain, through := l.trial(shape, p.upstream, p.model), l.trial(shape, p.client, p.model)
			plain.contender, through.contender = contenders[0], contenders[1]
			if err := l.race(ctx, &plain, &through); err != nil {
				return err
			}
			l.report(fmt.Sprintf("%s, %s", shape.name, p.name), &through, &plain)
		}
	}
	return nil
}

// A shape is a load in any protocol, and how much of it makes a slice.
type shape struct {
	name, kind         string
	size, messages     int
	requests, inFlight int // none in flight stands for the command's setting
}

var (
	smallShape  = shape{"small", reply, 1000, 1, 1000, 0}
	largeShape  = shape{"large", reply, 200_000, 100, 200, 0}
	streamShape = shape{"stream", stream, 1000, 1, 20, 20}
)

func (l *lab) trial(s shape, p protocol, model string) trial {
	return trial{load: p.load(model, order{kind: s.kind}, s.size, s.messages), requests: s.requests, inFlight: cmp.Or(s.inFlight, l.Concurrency)}
}
