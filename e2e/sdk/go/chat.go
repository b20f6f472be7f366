//go:build sdk

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"
)

type chat struct{ completions openai.ChatCompletionService }

func (c chat) report(ctx context.Context) map[string]string {
	report := map[string]string{
		"unstreamed":        complete(ctx, c.unstreamed, "compute"),
		"streamed":          complete(ctx, c.streamed, "compute"),
		"own_tool":          complete(ctx, c.unstreamed, "weather"),
		"own_tool_streamed": complete(ctx, c.streamed, "weather"),
	}
	_, err := c.completions.New(ctx, chatRequest("compute"), option.WithAPIKey("wrong"))
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		report["refusal"] = fmt.Sprint(refusal.StatusCode, " ", refusal.Code)
	}
	_, err = c.streamed(ctx, chatRequest("break"))
	if broken, ok := errors.AsType[*ssestream.StreamError](err); ok {
		report["broken_stream"] = gjson.GetBytes(broken.Event.Data, "error.code").String()
	}
	return report
}

func chatRequest(prompt string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model:    "scripted",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "get_weather"})},
	}
}

func (c chat) unstreamed(ctx context.Context, request openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
	return c.completions.New(ctx, request)
}

func (c chat) streamed(ctx context.Context, request openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
	stream := c.completions.NewStreaming(ctx, request)
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		if !whole.AddChunk(stream.Current()) {
			return nil, fmt.Errorf("the accumulator refused %s", stream.Current().RawJSON())
		}
	}
	return &whole.ChatCompletion, stream.Err()
}

// complete answers the calls of one round, if there are any, and returns the last text.
func complete(ctx context.Context, ask func(context.Context, openai.ChatCompletionNewParams) (*openai.ChatCompletion, error), prompt string) string {
	request := chatRequest(prompt)
	answer, err := ask(ctx, request)
	if err == nil && answer.Choices[0].FinishReason == "tool_calls" {
		message := answer.Choices[0].Message
		request.Messages = append(request.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			city := gjson.Get(call.Function.Arguments, "city").String()
			request.Messages = append(request.Messages, openai.ToolMessage("sunny in "+city, call.ID))
		}
		answer, err = ask(ctx, request)
	}
	check(err)
	return answer.Choices[0].Message.Content
}
