package repl

import (
	"fmt"
	"strings"
	"time"
)

// A bill is what the last chunks of an answer say about it.
type bill struct {
	Usage struct {
		TotalTokens int `json:"total_tokens"`
	} `json:"usage"`
	Toolgate struct {
		CostUSD   float64    `json:"cost_usd"`
		Estimated bool       `json:"estimated"`
		Unpriced  bool       `json:"unpriced"`
		ToolCalls []struct{} `json:"tool_calls"`
		Notices   []string   `json:"notices"`
	} `json:"toolgate"`

	took time.Duration
}

// summary is one line, such as "2 tool calls, 1840 tokens, 3.1s, $0.0031 ($0.0120 in all)".
func (b bill) summary(total float64) string {
	var parts []string
	switch calls := len(b.Toolgate.ToolCalls); {
	case calls == 1:
		parts = append(parts, "1 tool call")
	case calls > 1:
		parts = append(parts, fmt.Sprintf("%d tool calls", calls))
	}
	parts = append(parts, fmt.Sprintf("%d tokens", b.Usage.TotalTokens), fmt.Sprintf("%.1fs", b.took.Seconds()))
	if b.Toolgate.CostUSD > 0 {
		cost := dollars(b.Toolgate.CostUSD)
		if b.Toolgate.Estimated {
			cost = "about " + cost
		}
		if total > b.Toolgate.CostUSD {
			cost += " (" + dollars(total) + " in all)"
		}
		parts = append(parts, cost)
	}
	if b.Toolgate.Unpriced {
		parts = append(parts, "unpriced")
	}
	return strings.Join(parts, ", ")
}

func dollars(amount float64) string {
	if amount < 0.0001 {
		return "<$0.0001"
	}
	return fmt.Sprintf("$%.4f", amount)
}
