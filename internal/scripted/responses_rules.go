package scripted

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// sealMark begins encrypted reasoning. The id of the item that followed it comes next.
	sealMark = "sealed:"
	// followerMark ends the id of an item that followed reasoning.
	followerMark = "_f"
)

// The parameters, as OpenAI's SDK and Codex know them.
var (
	countParameters = strings.Fields(`model input instructions tools tool_choice parallel_tool_calls reasoning text truncation personality`)
	moreParameters  = strings.Fields(`access_programs client_metadata context_management image include max_output_tokens max_tool_calls metadata
		moderation prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier service_tier store stream stream_options
		temperature top_logprobs top_p user`)
)

func (r responsesRequest) check(counting bool) error {
	for name := range r.Map() {
		if !slices.Contains(countParameters, name) && (counting || !slices.Contains(moreParameters, name)) {
			return fmt.Errorf("unknown parameter: '%s'", name)
		}
	}
	switch limit := r.Get("max_output_tokens"); {
	case !counting && r.Get("store").Type != gjson.False:
		return errors.New("this server stores nothing; set 'store' to false")
	case limit.Exists() && limit.Int() < 16:
		return errors.New("invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16")
	case r.Get("stream_options").Exists() && !r.Get("stream").Bool():
		return errors.New("the 'stream_options' parameter is only allowed when 'stream' is enabled")
	}
	for i, tool := range r.Get("tools").Array() {
		if tool.Get("type").Str == "function" && tool.Get("name").Str == "" {
			return fmt.Errorf("missing required parameter: 'tools[%d].name'", i)
		}
	}
	items := r.items()
	return errors.Join(checkItemIDs(items), checkReasoningItems(items), checkCallItems(items), checkItemParts(items))
}

func checkItemIDs(items []gjson.Result) error {
	prefixes := map[string]string{"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
	seen := map[string]bool{}
	for i, item := range items {
		switch id, kind := item.Get("id").Str, item.Get("type").Str; {
		case id == "":
		case seen[id]:
			return fmt.Errorf("duplicate item found with id %s", id)
		case !strings.HasPrefix(id, prefixes[kind]) || len(id) > 64:
			return fmt.Errorf("invalid 'input[%d].id': '%s'", i, id)
		case kind == "item_reference" || kind == "reasoning" && item.Get("encrypted_content").Str == "":
			return fmt.Errorf("item with id '%s' not found. Items are not persisted when `store` is set to false", id)
		default:
			seen[id] = true
		}
	}
	return nil
}

// checkReasoningItems lets a follower come without its id, as opencode sends it to OpenAI.
func checkReasoningItems(items []gjson.Result) error {
	awaited := ""
	for _, item := range append(items, gjson.Result{}) {
		id := item.Get("id").Str
		switch {
		case awaited != "" && id != awaited && (id != "" || !item.Get("call_id").Exists() && item.Get("role").Str != "assistant"):
			return errors.New("an item of type 'reasoning' was provided without its required following item")
		case awaited == "" && strings.HasSuffix(id, followerMark):
			return fmt.Errorf("item '%s' was provided without its required 'reasoning' item", id)
		}
		var sealed bool
		awaited, sealed = strings.CutPrefix(item.Get("encrypted_content").Str, sealMark)
		if !sealed && awaited != "" {
			return fmt.Errorf("the encrypted content for item %s could not be verified", id)
		}
	}
	return nil
}

func checkCallItems(items []gjson.Result) error {
	waiting := map[string]string{} // the type of the output, by call id
	for _, item := range items {
		switch id, kind := item.Get("call_id").Str, item.Get("type").Str; {
		case id == "":
		case strings.HasSuffix(kind, "_call"):
			waiting[id] = kind + "_output"
		case waiting[id] != kind:
			return fmt.Errorf("no tool call found for %s with call_id %s", kind, id)
		default:
			delete(waiting, id)
		}
	}
	for id := range waiting {
		return fmt.Errorf("no tool output found for function call %s", id)
	}
	return nil
}

func checkItemParts(items []gjson.Result) error {
	for i, item := range items {
		allowed := []string{"input_text", "input_image", "input_file"}
		if item.Get("role").Str == "assistant" {
			allowed = []string{"output_text", "refusal"}
		}
		for _, kind := range stringsOf(item.Get("content.#.type")) {
			if item.Get("role").Exists() && !slices.Contains(allowed, kind) {
				return fmt.Errorf("invalid value in input[%d]: '%s'. Supported values are: %v", i, kind, allowed)
			}
		}
	}
	return nil
}
