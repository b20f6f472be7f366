package scripted

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// What each object of a Messages request may have, as in the types of Anthropic's SDK.
const (
	countFields   = "model messages system tools tool_choice thinking output_config cache_control speed context_management mcp_servers compaction"
	messageFields = countFields + " max_tokens stream metadata stop_sequences temperature top_p top_k service_tier container inference_geo diagnostics"
	toolFields    = "type name description input_schema strict cache_control defer_loading allowed_callers input_examples eager_input_streaming"
)

var blockFields = map[string]string{
	"text":              "text citations cache_control",
	"image":             "source transformations cache_control",
	"document":          "source title context citations cache_control",
	"search_result":     "source title content citations cache_control",
	"thinking":          "thinking signature",
	"redacted_thinking": "data",
	"tool_use":          "id name input caller toolset_name cache_control",
	"tool_result":       "tool_use_id content is_error status toolset_name cache_control",
	"tool_reference":    "tool_name cache_control",
	"tool_addition":     "tool cache_control",
	"tool_removal":      "tool cache_control",

	"server_tool_use":        "id name input caller cache_control",
	"web_search_tool_result": "tool_use_id content caller cache_control",
}

var plainName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)

// refuseIf returns nil unless broken.
func refuseIf(broken bool, format string, args ...any) error {
	if !broken {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func onlyFields(v gjson.Result, path, allowed string) (err error) {
	v.ForEach(func(name, _ gjson.Result) bool {
		err = refuseIf(!slices.Contains(strings.Fields(allowed), name.Str), "%s%s: Extra inputs are not permitted", path, name.Str)
		return err == nil
	})
	return err
}

// check returns the first reason for which Anthropic would refuse the request.
func (p *prompt) check(counting bool) error {
	fields, limit := messageFields, p.Get("max_tokens")
	if counting {
		fields = countFields
	}
	return cmp.Or(
		refuseIf(!gjson.Valid(p.Raw), "The request body is not valid JSON"),
		onlyFields(p.Result, "", fields),
		refuseIf(p.Get("model").Str == "", "model: Field required"),
		refuseIf(!counting && limit.Type != gjson.Number, "max_tokens: Field required"),
		refuseIf(limit.Int() > p.maxOutput(), "max_tokens: %d > %d, which is the maximum allowed number of output tokens for %s", limit.Int(), p.maxOutput(), p.Get("model")),
		refuseIf(p.Get("context_management").Exists() && !strings.Contains(p.betas, "context-management"), "context_management: Extra inputs are not permitted"),
		onlyFields(p.Get("metadata"), "metadata.", "user_id"),
		onlyFields(p.Get("output_config"), "output_config.", "effort format"),
		onlyFields(p.Get("output_config.format"), "output_config.format.", "type schema"),
		checkFormat(p.Get("output_config.format.schema")),
		p.checkSampling(), p.checkThinking(counting), p.checkTools(), p.checkMessages(), p.checkBlocks(), p.checkMarks(),
	)
}

func (p *prompt) older() bool  { return strings.Contains(p.Get("model").Str, "4-5") }
func (p *prompt) newest() bool { return strings.Contains(p.Get("model").Str, "5-6") }

func (p *prompt) maxOutput() int64 {
	if p.older() {
		return 64000
	}
	return 128000
}

func checkFormat(schema gjson.Result) (err error) {
	if schema.Get("type").Str == "object" && schema.Get("additionalProperties").Type != gjson.False {
		return errors.New("output_config.format.schema: For 'object' type, 'additionalProperties' must be explicitly set to false")
	}
	if schema.Type == gjson.JSON {
		schema.ForEach(func(_, inner gjson.Result) bool {
			err = checkFormat(inner)
			return err == nil
		})
	}
	return err
}

func (p *prompt) checkSampling() error {
	temperature, topP := p.Get("temperature"), p.Get("top_p")
	return cmp.Or(
		refuseIf(p.newest() && temperature.Exists(), "`temperature` is deprecated for this model."),
		refuseIf(p.newest() && topP.Exists(), "`top_p` is deprecated for this model."),
		refuseIf(temperature.Num > 1, "temperature: range: 0..1"),
		refuseIf(temperature.Exists() && topP.Exists(), "`temperature` and `top_p` cannot both be specified for this model. Please use only one."),
		refuseIf(slices.ContainsFunc(p.Get("stop_sequences").Array(), func(s gjson.Result) bool { return strings.TrimSpace(s.Str) == "" }),
			"stop_sequences: each stop sequence must contain non-whitespace"),
	)
}

func (p *prompt) checkThinking(counting bool) error {
	kind, budget, choice := p.Get("thinking.type").Str, p.Get("thinking.budget_tokens").Int(), p.Get("tool_choice.type").Str
	manual, on := kind == "enabled", kind == "enabled" || kind == "adaptive"
	var opening gjson.Result // the first block of the turn that is under way
	for _, m := range p.Get("messages").Array() {
		switch first := m.Get("content.0"); {
		case m.Get("role").Str == "user" && first.Get("type").Str != "tool_result":
			opening = gjson.Result{}
		case m.Get("role").Str == "assistant" && !opening.Exists():
			opening = first
		}
	}
	return cmp.Or(
		refuseIf(kind == "adaptive" && p.older(), "adaptive thinking is not supported on this model"),
		refuseIf(p.Get("output_config.effort").Exists() && p.older(), "This model does not support the effort parameter."),
		refuseIf(manual && p.newest(), `"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`),
		refuseIf(manual && budget < 1024, "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"),
		refuseIf(manual && !counting && budget >= p.Get("max_tokens").Int(), "`max_tokens` must be greater than `thinking.budget_tokens`."),
		refuseIf(on && (choice == "any" || choice == "tool"), "Thinking may not be enabled when tool_choice forces tool use."),
		refuseIf(on && p.Get("temperature").Exists() && p.Get("temperature").Num != 1, "`temperature` may only be set to 1 when thinking is enabled."),
		refuseIf(manual && opening.Exists() && !isThinking(opening), "Expected `thinking` or `redacted_thinking`, but found `%s`.", opening.Get("type")),
		refuseIf(p.Get("thinking.block_binding").Exists() && !strings.Contains(p.betas, "thinking-binding-controls"), "thinking.block_binding: Extra inputs are not permitted"),
	)
}

func (p *prompt) checkTools() error {
	names := map[string]bool{}
	for i, tool := range p.Get("tools").Array() {
		name, schema, path := tool.Get("name").Str, tool.Get("input_schema"), fmt.Sprintf("tools.%d.custom.", i)
		if kind := tool.Get("type").Str; kind != "" && kind != "custom" {
			if !strings.Contains(kind, "_20") {
				return refuseIf(true, "tools.%d: Input tag '%s' found using 'type' does not match any of the expected tags", i, kind)
			}
		} else if err := cmp.Or(
			onlyFields(tool, path, toolFields),
			refuseIf(!plainName.MatchString(name), "%sname: String should match pattern '%s'", path, plainName),
			refuseIf(schema.Get("type").Str != "object", "%sinput_schema.type: Input should be 'object'", path),
			refuseIf(schema.Get("[oneOf,allOf,anyOf]").Raw != "[]", "%sinput_schema: input_schema does not support oneOf, allOf, or anyOf at the top level", path),
			refuseIf(names[name], "tools: Tool names must be unique."),
		); err != nil {
			return err
		}
		names[name] = true
	}
	choice := p.Get("tool_choice")
	return cmp.Or(
		refuseIf(choice.Exists() && !slices.Contains([]string{"auto", "any", "tool", "none"}, choice.Get("type").Str), "tool_choice: Input should be a valid dictionary or object"),
		refuseIf(choice.Get("type").Str == "none" && choice.Get("disable_parallel_tool_use").Exists(), "tool_choice.none.disable_parallel_tool_use: Extra inputs are not permitted"),
		refuseIf(p.newest() && (choice.Get("type").Str == "any" || choice.Get("type").Str == "tool"), "tool_choice forces tool use is not compatible with this model"),
		refuseIf(choice.Exists() && len(names) == 0, "`tool_choice` may only be specified while providing tools"),
		refuseIf(choice.Get("name").Exists() && !names[choice.Get("name").Str], "Tool '%s' not found in provided tools", choice.Get("name")),
	)
}

// checkMessages holds each call to its result, which must lead the next message.
func (p *prompt) checkMessages() error {
	messages := p.Get("messages").Array()
	var waiting []string
	used := map[string]bool{}
	for i, m := range messages {
		role, blocks, fields := m.Get("role").Str, blocksIn(m.Get("content")), "role content"
		if role == "system" {
			fields += " output_config clear_at"
		}
		for len(blocks) > 0 && role == "user" && slices.Contains(waiting, blocks[0].Get("tool_use_id").Str) {
			waiting = slices.DeleteFunc(waiting, func(id string) bool { return id == blocks[0].Get("tool_use_id").Str })
			blocks = blocks[1:]
		}
		text := textOf(m.Get("content"))
		err := cmp.Or(
			onlyFields(m, fmt.Sprintf("messages.%d.", i), fields),
			refuseIf(role != "user" && role != "assistant" && (role != "system" || i == 0), "messages: Unexpected role %q.", role),
			refuseIf(role == "system" && p.older(), "role 'system' is not supported on this model"),
			refuseIf(len(blocksIn(m.Get("content"))) == 0, "messages.%d: all messages must have non-empty content except for the optional final assistant message", i),
			refuseIf(len(waiting) > 0, "messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s.", i-1, waiting),
			refuseIf(role == "assistant" && i == len(messages)-1 && p.newest(), "This model does not support assistant message prefill. The conversation must end with a user message."),
			refuseIf(role == "assistant" && i == len(messages)-1 && text != strings.TrimRight(text, " \n"), "messages: final assistant content cannot end with trailing whitespace"),
		)
		for _, b := range blocks {
			id := b.Get("id").Str
			switch b.Get("type").Str {
			case "tool_result":
				err = cmp.Or(err, refuseIf(true, "messages.%d: unexpected `tool_use_id` found in `tool_result` blocks: %s.", i, b.Get("tool_use_id")))
			case "tool_use":
				err = cmp.Or(err, refuseIf(used[id], "messages.%d: `tool_use` ids must be unique", i))
				waiting, used[id] = append(waiting, id), true
			}
		}
		if err != nil {
			return err
		}
	}
	return refuseIf(len(messages) == 0, "messages: at least one message is required")
}

func (p *prompt) checkBlocks() error {
	dropsStale := p.Get("thinking.block_binding.prefix_mismatch_behavior").Str == "drop_block"
	for _, b := range p.blocks[len(p.Get("tools").Array()):] {
		if err := checkBlock(b.Result, b.path); err != nil {
			return err
		}
		if !isThinking(b.Result) {
			continue
		}
		words, place, _ := strings.Cut(sign(b.Get("thinking").Str, b.after), ".")
		switch signature := b.Get("signature").Str; {
		case !strings.HasPrefix(signature, words):
			return refuseIf(true, "%s: Invalid `signature` in `thinking` block", b.path)
		case !strings.HasSuffix(signature, place) && !dropsStale:
			return refuseIf(true, "%s: Invalid `signature` in `thinking` block. The block is bound to a different conversation. "+
				"Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".", b.path)
		}
	}
	return nil
}

func checkBlock(b gjson.Result, path string) error {
	kind, source := b.Get("type").Str, b.Get("source")
	inline := source.Get("type").Str == "base64"
	_, undecodable := base64.StdEncoding.DecodeString(source.Get("data").Str)
	formats := map[string][]string{"image": {"image/jpeg", "image/png", "image/gif", "image/webp"}, "document": {"application/pdf"}}
	err := cmp.Or(
		refuseIf(blockFields[kind] == "", "%s: Input tag '%s' found using 'type' does not match any of the expected tags", path, kind),
		onlyFields(b, path+"."+kind+".", "type "+blockFields[kind]),
		refuseIf(kind == "text" && strings.TrimSpace(b.Get("text").Str) == "", "%s: text content blocks must contain non-whitespace text", path),
		refuseIf(kind == "tool_use" && !plainName.MatchString(b.Get("id").Str), "%s.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'", path),
		refuseIf(kind == "tool_use" && !b.Get("input").IsObject(), "%s.tool_use.input: Input should be a valid dictionary", path),
		refuseIf(inline && !slices.Contains(formats[kind], source.Get("media_type").Str), "%s.source.base64.media_type: Input should be one of %v", path, formats[kind]),
		refuseIf(inline && undecodable != nil, "%s.source.base64: invalid base64 data", path),
		refuseIf(source.Get("type").Str == "file", "File not found: %s", source.Get("file_id")),
	)
	if content := b.Get("content"); kind == "tool_result" && content.IsArray() {
		for i, inner := range content.Array() {
			err = cmp.Or(err, checkBlock(inner, fmt.Sprintf("%s.content.%d", path, i)))
		}
	}
	return err
}

func (p *prompt) checkMarks() error {
	marks, short := 0, false
	for _, b := range p.blocks {
		marks += len(b.Get("content.#.cache_control").Array())
		if !b.mark.IsObject() {
			continue
		}
		long := b.mark.Get("ttl").Str == "1h"
		if long && short {
			return refuseIf(true, "%s.cache_control.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.", b.path)
		}
		marks, short = marks+1, !long
	}
	return refuseIf(marks > maxCacheMarks, "A maximum of %d blocks with cache_control may be provided. Found %d.", maxCacheMarks, marks)
}
