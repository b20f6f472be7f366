package upstream

import (
	"net/http"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/upstream/codec"
)

// A quirk is one way in which an upstream differs from the rest. plan acts on it.
type quirk uint32

const (
	toolsNeedResponses quirk = 1 << iota
	onlyResponses
	noTools
	formatApart
	plainSchemas
	strictNames
	completionTokens
	needsReasoning
	noUserAfterTool
	historyNeedsTools
	closeWithoutTools
	textTools
	oneSystemMessage
	noImages
	noFiles
	noSignatures
	needsSignatures
)

// A dialect is all that is known of how an upstream wants one model to be called.
type dialect struct {
	quirks          quirk
	maxOutput       int      // the highest output cap that it takes
	perMinute       int      // its limit on tokens, where it counts the cap against that
	refusedOptions  []string // of translated requests
	refusedKeywords []string // of schemas
	refusedFields   []string // of messages and calls; never changed in place
	learned         []string // the codecs' own lessons; likewise
}

func (d dialect) has(q quirk) bool { return d.quirks&q != 0 }

// api returns the protocol that the upstream has asked for, if any.
func (d dialect) api(request *chat.Request) chat.API {
	if d.has(onlyResponses) || d.has(toolsNeedResponses) && len(request.Tools) > 0 {
		return chat.Responses
	}
	return ""
}

// A lesson says how to change a call that an upstream has refused.
type lesson struct {
	name  string
	when  func(*series, *plan) bool // the attempt had what the lesson would change
	says  [][]string                // the error has a phrase of each group, in lower case
	quirk quirk
	rate  bool                                 // it comes as a rate limit
	once  bool                                 // the cause may lie in this request, so it is not remembered
	note  func(*dialect, *plan, *failure) bool // in place of a quirk; reports whether it found anything new
}

// lessons are tried in order. To teach the proxy another upstream's wording, add a phrase.
var lessons = []lesson{
	{name: "tools need the Responses API", quirk: toolsNeedResponses,
		when: func(s *series, p *plan) bool { return s.maySwitch(p) && len(p.Tools) > 0 },
		says: [][]string{{"tools"}, {"reasoning_effort", "v1/responses"}, {"not supported", "unsupported"}}},
	{name: "only the Responses API serves the model", quirk: onlyResponses,
		when: (*series).maySwitch,
		says: [][]string{{"v1/responses", "responses api"}, {"only supported", "not supported", "only available"}}},
	{name: "no options that a translation added", note: noteRefusedOptions,
		when: func(_ *series, p *plan) bool { return p.translated() },
		says: [][]string{append([]string{"does not support", "invalid"}, refusalWords...)}},
	{name: "one system message, first", quirk: oneSystemMessage,
		when: func(_ *series, p *plan) bool { return p.hasOddSystemMessage() },
		says: [][]string{{"system message", "role 'system'", "developer", "message role"}, {"beginning", "first", "only one", "unexpected", "unknown", "not supported", "invalid"}}},
	{name: "no images", quirk: noImages,
		when: mayBeBlind,
		says: [][]string{{"support image", "supports image", "support vision", "image input is not supported", "image inputs are not supported", "image_url is only supported", "variant `image_url`",
			"not a multimodal model", "not multimodal", "support multimodal", "multimodal is not", "vision is not", "not a vision", "at most 0 image", "content must be a string"}}},
	{name: "no file parts", quirk: noFiles,
		when: func(_ *series, p *plan) bool { return p.sends("file") },
		says: [][]string{{"type: file", "type 'file'", "variant `file`", "value: 'file'", "tag 'file'", "value: 'input_file'", "file input is not", "file content is not", "support pdf", "support file", "content[].type", "content must be a string"}}},
	{name: "a signature on every call", quirk: needsSignatures,
		when: hasCalls,
		says: [][]string{{"thought_signature", "thought signature"}, {"missing"}}},
	{name: "a signature is another vendor's", quirk: noSignatures, once: true,
		when: func(_ *series, p *plan) bool {
			return slices.ContainsFunc(p.Messages, func(m chat.Message) bool { return m.Signatures() != nil })
		},
		says: [][]string{{"signature", "encrypted content", "encrypted_content"}, {"invalid", "not valid", "corrupt", "could not be"}}},
	{name: "no JSON format beside tools", quirk: formatApart,
		when: func(_ *series, p *plan) bool { return p.OwnTools > 0 && p.WantsJSON },
		says: [][]string{{"tool", "function call"}, {"json mode", "response_format", "response format", "mime type", "json_object", "json_schema", "grammar", "structured output"}}},
	{name: "schemas without some keywords", note: noteRefusedKeywords,
		when: hasOwnTools,
		says: [][]string{{"schema", "function_declarations", "functiondeclaration", "parameters"}}},
	{name: "plain schemas only", quirk: plainSchemas,
		when: hasOwnTools,
		says: [][]string{{"function_declarations", "functiondeclaration", "$schema", "$ref", "$defs", `"const"`, "'const'", "invalid schema for function", "invalid_function_parameters", "input_schema", "schema conversion"}}},
	{name: "tools go by text", quirk: textTools,
		when: mayGoByText,
		says: [][]string{toolRefusals}},
	{name: "no tools", quirk: noTools,
		when: func(_ *series, p *plan) bool { return p.OwnTools > 0 && !p.closing },
		says: [][]string{append([]string{"function tools with reasoning_effort"}, toolRefusals...)}},
	{name: "strict tool names in the history", quirk: strictNames,
		when: hasCalls,
		says: [][]string{{"function.name", "function name", "].name", "tool_use.name"}, {"pattern", "must be", "too long", "empty"}}},
	{name: "the output cap counts against the tokens of a minute", note: notePerMinute, rate: true,
		when: func(_ *series, p *plan) bool { return p.cap.free },
		says: [][]string{{"tokens per min", "tpm"}}},
	{name: "the output cap has a maximum", note: noteMaxOutput,
		when: func(_ *series, p *plan) bool { return p.cap.free && p.MaxOutput > 0 },
		says: [][]string{{"max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "maximum tokens"}, {"too large", "at most", "less than", "maximum", "range", "exceed", "<="}}},
	{name: "the output cap is max_completion_tokens", quirk: completionTokens,
		when: func(_ *series, p *plan) bool { return p.cap.spelled },
		says: [][]string{{"max_tokens"}, append([]string{"max_completion_tokens"}, refusalWords...)}},
	{name: "reasoning_content on every answer", quirk: needsReasoning,
		when: func(_ *series, p *plan) bool { return len(p.Tools) > 0 },
		says: [][]string{{"reasoning_content"}, {"missing", "must be passed", "required"}}},
	{name: "no unknown fields in messages", note: noteRefusedFields,
		when: func(*series, *plan) bool { return true },
		says: [][]string{refusalWords}},
	{name: "no user message after a result", quirk: noUserAfterTool,
		when: hasCalls,
		says: [][]string{{"'user' after role 'tool'", "roles must alternate"}}},
	{name: "calls in the history need tools", quirk: historyNeedsTools,
		when: func(s *series, p *plan) bool { return len(p.Tools) == 0 && hasCalls(s, p) },
		says: [][]string{{"toolconfig", "without `tools", "tools must be", "must define tools"}}},
	{name: "no images in this request", quirk: noImages, once: true,
		when: func(s *series, p *plan) bool { return s.Pin != "" && mayBeBlind(s, p) },
		says: [][]string{{"image"}}},
	{name: "no file parts in this request", quirk: noFiles, once: true,
		when: func(_ *series, p *plan) bool { return p.sends("file") },
		says: [][]string{{"file", "pdf", "document"}}},
	{name: "no tools in this request", quirk: noTools, once: true,
		when: onlyAddedTools,
		says: [][]string{{"tools", "tool_choice", "tool choice", "tool calling", "tool use", "function calling"}}},
	flatClosing,
}

// flatClosing is the last resort of a closing round, whatever went wrong.
var flatClosing = lesson{name: "no tools in the closing round", quirk: closeWithoutTools,
	when: func(_ *series, p *plan) bool { return p.closing && p.OwnTools > 0 }}

// toolRefusals are the ways in which upstreams say that a model has no tool calling.
var toolRefusals = []string{
	"enable-auto-tool-choice", "does not support tool", "doesn't support tool", "not support function", "requires --jinja", "unsupported param: tools",
	"tools are not supported", "tools is not supported", "tool use is not supported", "calling is not supported", "calling` is not supported",
	"calling is not enabled", "that support tool use", "supplied: tools", "parameter: 'tools'", "body.tools: extra",
}

var refusalWords = []string{"extra_forbidden", "extra inputs", "unsupported", "not supported", "unknown", "unrecognized", "not permitted", "not allowed", "unexpected"}

func hasOwnTools(_ *series, p *plan) bool { return p.OwnTools > 0 }
func hasCalls(_ *series, p *plan) bool {
	return slices.ContainsFunc(p.Messages, chat.Message.HasCalls)
}

// onlyAddedTools reports whether the call, but for the proxy, would have had nothing to do with tools.
func onlyAddedTools(s *series, p *plan) bool {
	return s.Pin == "" && p.OwnTools > 0 && p.OwnTools == len(p.Tools) && (p.ToolChoice.Mode == "" || p.ToolChoice.Mode == "auto")
}

// maySwitch reports whether the protocol was only the usual one.
func (s *series) maySwitch(p *plan) bool {
	return p.codec == codecs[0] && s.target.API != string(p.codec.Protocol().API)
}

// lessonsOf returns a protocol's own lessons, and then those of all protocols.
func lessonsOf(protocol *codec.Protocol) []lesson {
	var own []lesson
	for _, l := range protocol.Lessons {
		own = append(own, lesson{name: l.Name, says: l.Says, once: l.Once,
			when: func(_ *series, p *plan) bool { return !p.Has(l.Name) && (l.When == nil || l.When(p.Request)) },
			note: func(d *dialect, _ *plan, _ *failure) bool {
				d.learned = append(slices.Clip(d.learned), l.Name)
				return true
			}})
	}
	return append(own, lessons...)
}

// learn adopts the first lesson that fits a refusal and changes something.
func (s *series) learn(p *plan, f *failure) bool {
	// llama.cpp and some gateways refuse with 500, so there the words must decide.
	refusal := f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity
	worded := f.status == http.StatusNotFound || f.status == http.StatusInternalServerError || f.status == http.StatusNotImplemented
	lessons := lessonsOf(p.codec.Protocol())
	limited := f.status == http.StatusTooManyRequests || f.status == http.StatusRequestEntityTooLarge
	for i := range lessons {
		l := &lessons[i]
		fits := (refusal || limited && l.rate || worded && l.says != nil && !l.once) && l.when(s, p) &&
			!slices.ContainsFunc(l.says, func(group []string) bool { return !f.says(group...) })
		if fits && len(s.lessons) < maxLessons && s.adopt(l, p, f) {
			return true
		}
	}
	return false
}

func (s *series) adopt(l *lesson, p *plan, f *failure) bool {
	if s.dialect.has(l.quirk) || l.note != nil && !l.note(&s.dialect, p, f) {
		return false
	}
	s.dialect.quirks |= l.quirk
	s.doubtful = s.doubtful || l.once || f.quotes(p, slices.Concat(l.says...))
	s.lessons = append(s.lessons, l)
	return true
}
