package budgets

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"toolgate/internal/rawjson"
)

// FieldError says that a request's field would get round a budget or a list of allowed models.
type FieldError struct {
	Field  string
	Reason string
}

func (e *FieldError) Error() string {
	return fmt.Sprintf("this key cannot use %q: %s; leave it out", e.Field, e.Reason)
}

// A fieldRule describes a field of a chat request that changes its price or its model.
type fieldRule struct {
	name     string
	reroutes bool                     // it changes the model, not only the price
	harmless func(rawjson.Value) bool // for values besides the empty ones; may be nil
}

var fieldRules = []fieldRule{
	// Cheaper tiers are charged at the ordinary price.
	{name: "service_tier", harmless: oneOf("auto", "default", "flex", "on_demand", "standard_only")},
	{name: "speed", harmless: oneOf("standard")},
	{name: "audio"},
	{name: "modalities", harmless: each(oneOf("text"))},
	{name: "prediction"}, // rejected predictions are billed as output beyond the cap
	{name: "best_of", harmless: func(n rawjson.Value) bool { return n.Float() == 1 || n.Text() == "1" }},
	{name: "n_predict"},          // llama.cpp prefers it to the cap
	{name: "web_search_options"}, // OpenAI
	{name: "search_parameters"},  // xAI
	{name: "enable_search"},      // Alibaba
	{name: "plugins"},            // OpenRouter
	{name: "mcp_servers"},        // Anthropic calls the model again for each of their results
	{name: "tools", harmless: each(runByCaller)},
	{name: "models", reroutes: true},    // OpenRouter
	{name: "preset", reroutes: true},    // OpenRouter
	{name: "fallbacks", reroutes: true}, // other gateways
}

// Screen refuses, with a [*FieldError], a chat request whose price cannot be
// known beforehand if limits has one in usd, and a request that may be served by
// another model than it names if limits has one in usd or allowlisted is set.
// field returns the JSON of a top-level field, or nil.
func Screen(field func(name string) []byte, limits []Limit, allowlisted bool) error {
	priced := Account{Limits: limits}.limited(USD)
	for _, rule := range fieldRules {
		if applies := priced || allowlisted && rule.reroutes; !applies || rule.allows(field(rule.name)) {
			continue
		}
		if rule.reroutes {
			return &FieldError{Field: rule.name, Reason: "it lets the upstream choose another model, and the key has a budget in usd or a list of allowed models"}
		}
		return &FieldError{Field: rule.name, Reason: "as given, it costs more than the model's price per token, and the key has a budget in usd"}
	}
	return nil
}

func (r fieldRule) allows(raw []byte) bool {
	if len(raw) == 0 {
		return true
	}
	value, err := rawjson.Parse(raw)
	unset := value.Kind() == rawjson.None || string(value) == "false" || value.Kind() == rawjson.List && value.Empty()
	return err == nil && (unset || r.harmless != nil && r.harmless(value))
}

func oneOf(allowed ...string) func(rawjson.Value) bool {
	return func(value rawjson.Value) bool { return slices.Contains(allowed, value.Text()) }
}

func each(harmless func(rawjson.Value) bool) func(rawjson.Value) bool {
	return func(list rawjson.Value) bool {
		for item := range list.Items() {
			if !harmless(item) {
				return false
			}
		}
		return list.Kind() == rawjson.List
	}
}

// callersTypes are the types of tool that the caller runs. Those with a date are Anthropic's.
var callersTypes = regexp.MustCompile(`^(function|custom|(bash|text_editor|memory|computer|computer_toolset|browser_toolset|wait)_\d{8})$`)

// runByCaller tells a tool that the caller runs from one that the upstream runs
// and bills. It reads every "type", as parsers differ on which of several counts.
func runByCaller(tool rawjson.Value) bool {
	for name, value := range tool.Members() {
		if strings.EqualFold(string(name), "type") && !callersTypes.Match(value.AppendText(nil)) {
			return false
		}
	}
	return true
}
