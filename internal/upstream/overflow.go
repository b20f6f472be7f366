package upstream

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"toolgate/internal/chat"
)

// overflowPhrases are the ways in which upstreams say that the context is full.
var overflowPhrases = []string{
	"context_length_exceeded", "exceed_context_size", "context_window_exceeded", "maximum context length", "exceeds the available context",
	"prompt is too long", "prompt too long", "input is too long", "input tokens exceed", "exceed context limit", "maximum prompt length",
	"exceeds the context", "exceeded the context", "exceeds context", "exceeded model token limit", "exceeded max context",
	"maximum number of tokens allowed", "longer than the model's context", "longer than the maximum model length", "greater than the context length",
	"context length of only", "reduce the length of the messages", "too many input tokens", "range of input length", "`inputs` tokens + `max_new_tokens`",
}

// Where the window and the prompt's size stand in those errors. Each alternative has one group.
var (
	windowSize = pattern(`(?i)(?:context (?:length|window|size)|(?:prompt|model) length|configured limit|token limit|tokens allowed)` +
		`(?: is| of only| of|:| \()? ?\(?(\d[\d,]*\d)|> (\d+) maximum|\+ \d+ > (\d+)|(\d+) maximum context|must be <= (\d+)|\[1, (\d+)\]`)
	promptSize = pattern(`(?i)(\d+) in (?:the|your) (?:messages|prompt)|(\d+) of text input|(\d+) input tokens|(\d+) tokens from the input|` +
		`resulted in (\d+)|too long: (\d+)|limit: (\d+) \+|token count \((\d+)|request \((\d+)|(\d+) .inputs. tokens`)
	toolsSize = pattern(`(\d+) (?:of tool input|in the functions)`)
)

// readOverflow returns nil unless the failure says that the context is full.
func readOverflow(f *failure) *ContextError {
	if f.cause != nil || f.status == http.StatusTooManyRequests || f.says("rate_limit") || !f.says(overflowPhrases...) {
		return nil
	}
	return &ContextError{
		Limit:   cmp.Or(max(0, f.detail.Get("n_ctx").Int()), findNumber(windowSize(), f.message)),
		Prompt:  cmp.Or(max(0, f.detail.Get("n_prompt_tokens").Int()), findNumber(promptSize(), f.message)+findNumber(toolsSize(), f.message)),
		Refusal: &chat.Error{Status: http.StatusBadRequest, Code: "context_length_exceeded", Param: "messages", Message: f.message},
	}
}

func windowPhrase(f *failure) string { return strings.ToLower(windowSize().FindString(f.message)) }

func findNumber(expression *regexp.Regexp, text string) int {
	for _, group := range expression.FindStringSubmatch(text) {
		if n, err := strconv.ParseInt(strings.ReplaceAll(group, ",", ""), 10, 32); err == nil {
			return int(n)
		}
	}
	return 0
}

// mendOverflow lowers the output cap if the prompt itself fits, and else leaves it to the caller to trim.
func (s *series) mendOverflow(p *plan, f *failure, full *ContextError) error {
	if full.Limit >= leastOutput && !f.quotes(p, append([]string{windowPhrase(f)}, overflowPhrases...)) {
		s.router.memory.update(s.windowTopic, func(k *knowledge) { k.window = full.Limit })
	}
	room := full.Limit - full.Prompt
	if full.Prompt == 0 || strings.Contains(full.Refusal.Message, "at least") { // vLLM stops counting at the first token too many
		room = (full.Limit - max(full.Prompt, estimateInput(p.Request))) / 2
	}
	s.lowerings++
	if room < leastOutput || room >= p.MaxOutput || s.lowerings > maxLowerings {
		return full
	}
	s.outputCap = room
	return nil
}

// outgrowWindow forgets a window that a reply has shown to be too small, as after a server's restart.
func (s *series) outgrowWindow(usage chat.Usage) {
	if window := s.router.memory.recall(s.windowTopic).window; window > 0 && !usage.Estimated && usage.Input > int64(window) {
		s.router.memory.update(s.windowTopic, func(k *knowledge) { k.window = 0 })
	}
}

// roomForOutput spares the proxy's own cap a refusal once the window is known. It is 0 if not.
func (s *series) roomForOutput(p *plan) int {
	window := s.router.memory.recall(s.windowTopic).window
	if window == 0 {
		return 0
	}
	return max(window-estimateInput(p.Request)*5/4, leastOutput)
}
