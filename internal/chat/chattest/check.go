// Package chattest holds the one strict checker of the streams that clients get.
//
// It shares no code with the writer, and demands all that any known client does.
package chattest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Assembled is what a client makes of a stream.
type Assembled struct {
	Choice             // the first
	Others    []Choice // with n > 1
	ID, Model string
	Usage     json.RawMessage            // nil if none was sent
	Fields    map[string]json.RawMessage // the last value of each further top-level field, such as toolgate
	Error     *Error                     // if the stream ended in one
}

// Choice is one assembled choice.
type Choice struct {
	Content, Reasoning, Refusal string
	Calls                       []Call
	Finish                      string
	Fragments                   map[string][]json.RawMessage // every value of each further field of a delta or a choice

	begun bool
}

// Call is one assembled tool call.
type Call struct {
	ID, Name, Arguments string
	Raw                 json.RawMessage
}

// Error is the inside of an error envelope.
type Error struct{ Message, Type, Param, Code string }

// Check assembles a whole stream, or says which rule it breaks.
func Check(stream []byte) (*Assembled, error) {
	body, ended := strings.CutSuffix(string(stream), "\n\n")
	if !ended {
		return nil, fmt.Errorf("the stream does not end with a blank line: %.200q", stream[max(0, len(stream)-200):])
	}
	c := checker{out: &Assembled{Fields: map[string]json.RawMessage{}}, choices: map[int]*Choice{}}
	for i, event := range strings.Split(body, "\n\n") {
		if err := c.event(event); err != nil {
			return nil, fmt.Errorf("event %d: %w: %.400s", i+1, err, event)
		}
	}
	if !c.over {
		return nil, errors.New("the stream ends with neither [DONE] nor an error")
	}
	for index := range len(c.choices) {
		switch choice := c.choices[index]; {
		case choice == nil && c.out.Error == nil:
			return nil, fmt.Errorf("choice %d is missing", index)
		case choice == nil:
		case index == 0:
			c.out.Choice = *choice
		default:
			c.out.Others = append(c.out.Others, *choice)
		}
	}
	return c.out, nil
}

type object = map[string]json.RawMessage

type checker struct {
	out     *Assembled
	choices map[int]*Choice
	head    string
	over    bool
}

func (c *checker) event(event string) error {
	data, isData := strings.CutPrefix(event, "data: ")
	switch {
	case c.over:
		return errors.New("an event follows the end")
	case !isData || strings.ContainsAny(data, "\r\n"):
		return errors.New("an event must be one line of data")
	case data == "[DONE]":
		c.over = true
		return c.allFinished()
	}
	chunk, err := decodeObject([]byte(data))
	if err != nil {
		return err
	}
	if failure, ok := chunk["error"]; ok {
		c.over = true
		if json.Unmarshal(failure, &c.out.Error) != nil || c.out.Error == nil || c.out.Error.Message == "" || c.out.Error.Type == "" {
			return errors.New("an error needs a message and a type")
		}
		return nil
	}
	return c.chunk(chunk)
}

func (c *checker) allFinished() error {
	for index, choice := range c.choices {
		if choice.Finish == "" {
			return fmt.Errorf("choice %d has no finish reason", index)
		}
	}
	if len(c.choices) == 0 {
		return errors.New("there was no choice")
	}
	return nil
}

func (c *checker) chunk(chunk object) error {
	var kind string
	var created int64
	var choices []json.RawMessage
	err := errors.Join(take(chunk, "id", &c.out.ID), take(chunk, "model", &c.out.Model), take(chunk, "object", &kind),
		take(chunk, "created", &created), take(chunk, "choices", &choices))
	head := fmt.Sprint(c.out.ID, " ", c.out.Model, " ", created)
	switch {
	case err != nil:
		return err
	case c.out.ID == "" || created <= 0 || kind != "chat.completion.chunk" || choices == nil:
		return errors.New("a chunk needs id, object, created, model and a list of choices")
	case c.head != "" && head != c.head:
		return errors.New("id, model or created has changed")
	case c.out.Usage != nil:
		return errors.New("a chunk follows the usage")
	case len(choices) > 1 || (len(choices) == 0) != (chunk["usage"] != nil):
		return errors.New("a chunk must have either one choice or the usage")
	}
	c.head, c.out.Usage = head, chunk["usage"]
	delete(chunk, "usage")
	for name, value := range chunk {
		c.out.Fields[name] = value
	}
	if len(choices) == 0 {
		return errors.Join(c.allFinished(), checkUsage(c.out.Usage))
	}
	return c.choice(choices[0])
}

func checkUsage(raw json.RawMessage) error {
	var input, output, total int64
	usage, err := decodeObject(raw)
	err = errors.Join(err, take(usage, "prompt_tokens", &input), take(usage, "completion_tokens", &output), take(usage, "total_tokens", &total))
	if err == nil && input+output != total {
		return errors.New("the usage does not add up")
	}
	return err
}

func (c *checker) choice(raw json.RawMessage) error {
	var index int
	var rawDelta json.RawMessage
	var finish string
	fields, err := decodeObject(raw)
	if err := errors.Join(err, take(fields, "index", &index), take(fields, "delta", &rawDelta), take(fields, "finish_reason", &finish)); err != nil {
		return err
	}
	if c.choices[index] == nil {
		c.choices[index] = &Choice{Fragments: map[string][]json.RawMessage{}}
	}
	choice := c.choices[index]
	if choice.Finish != "" {
		return errors.New("a chunk follows the finish reason")
	}
	choice.Finish = finish
	if !slices.Contains([]string{"", "stop", "length", "tool_calls", "content_filter", "function_call"}, finish) {
		return errors.New("the finish reason is not one of OpenAI's")
	}
	choice.keep(fields)
	if err := choice.delta(rawDelta); err != nil {
		return err
	}
	if finish == "tool_calls" && len(choice.Calls) == 0 || finish == "stop" && len(choice.Calls) > 0 {
		return errors.New("the finish reason contradicts the calls")
	}
	return nil
}

func (c *Choice) delta(raw json.RawMessage) error {
	delta, err := decodeObject(raw)
	if err != nil {
		return err
	}
	if role := string(delta["role"]); c.begun && role != "" || !c.begun && role != `"assistant"` {
		return errors.New("the role must come once, in a choice's first delta")
	}
	c.begun = true
	delete(delta, "role")
	if delta["tool_calls"] != nil {
		return c.calls(delta)
	}
	if delta["reasoning_content"] != nil && bytes.Equal(delta["reasoning"], delta["reasoning_content"]) {
		delete(delta, "reasoning") // one text under both names
	}
	texts := map[string]*string{"content": &c.Content, "refusal": &c.Refusal, "reasoning_content": &c.Reasoning, "reasoning": &c.Reasoning}
	for name, text := range texts {
		var piece string
		if value := delta[name]; bytes.HasPrefix(value, []byte(`"`)) || value != nil && (name == "content" || name == "refusal") {
			if !utf8.Valid(value) || take(delta, name, &piece) != nil {
				return fmt.Errorf("%s must be a string in UTF-8", name)
			}
		}
		*text += piece
	}
	c.keep(delta)
	return nil
}

func (c *Choice) keep(fields object) {
	for name, value := range fields {
		c.Fragments[name] = append(c.Fragments[name], value)
	}
}

func (c *Choice) calls(delta object) error {
	var calls []json.RawMessage
	if err := take(delta, "tool_calls", &calls); err != nil || len(calls) == 0 || len(delta) > 0 {
		return errors.New("tool calls need a delta of their own, and may not be empty")
	}
	for _, raw := range calls {
		call := Call{Raw: raw}
		var index int
		var kind string
		var target object
		fields, err := decodeObject(raw)
		err = errors.Join(err, take(fields, "index", &index), take(fields, "id", &call.ID), take(fields, "type", &kind))
		input := map[string]string{"function": "arguments", "custom": "input"}[kind]
		if err := errors.Join(err, take(fields, kind, &target), take(target, "name", &call.Name), take(target, input, &call.Arguments)); err != nil {
			return err
		}
		if index != len(c.Calls) || call.ID == "" {
			return errors.New("each call must come whole, with an id, numbered from 0 without gaps")
		}
		c.Calls = append(c.Calls, call)
	}
	return nil
}
