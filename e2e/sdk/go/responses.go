//go:build sdk

package main

import (
	"context"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"
)

// converse has two turns, each of which follows the response before it.
func converse(ctx context.Context, sdk responses.ResponseService, stream bool) (answers []string) {
	request := responses.ResponseNewParams{Model: "gpt-5", Tools: []responses.ToolUnionParam{responses.ToolParamOfFunction("get_weather", map[string]any{"type": "object"}, false)}}
	ask := func(input responses.ResponseNewParamsInputUnion) (answer *responses.Response) {
		var err error
		request.Input = input
		if stream {
			events := sdk.NewStreaming(ctx, request)
			defer events.Close()
			for events.Next() {
				answer = new(events.Current().Response)
			}
			err = events.Err()
		} else {
			answer, err = sdk.New(ctx, request)
		}
		check(err)
		request.PreviousResponseID = openai.String(answer.ID)
		return answer
	}
	for _, prompt := range []string{"weather", "again"} {
		answer := ask(responses.ResponseNewParamsInputUnion{OfString: openai.String(prompt)})
		if last := answer.Output[len(answer.Output)-1]; last.Type == "function_call" {
			call := last.AsFunctionCall()
			result := &responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(call.CallID)}
			result.Output.OfString = openai.String("sunny in " + gjson.Get(call.Arguments, "city").Str)
			answer = ask(responses.ResponseNewParamsInputUnion{OfInputItemList: responses.ResponseInputParam{{OfFunctionCallOutput: result}}})
		}
		answers = append(answers, answer.OutputText())
	}
	return answers
}
