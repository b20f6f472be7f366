package budgets

import "strings"

// Model is what is known of a model. Numbers that are unknown are zero.
type Model struct {
	Name            string // as it was asked for
	Priced          bool   // Price is known, though it may be zero
	Configured      bool   // Price is the operator's, and so beats what an upstream reports
	Price           Price
	ContextTokens   int
	MaxOutputTokens int

	inputOnly bool // Price is good only for calls without output
}

const (
	framingTokens    = 32     // what a chat template may add beyond the messages' own JSON
	attachmentTokens = 12_288 // the allowance for an image or a file
	// gpt-4o-mini counts an image at some thirty times the usual number of tokens.
	miniAttachmentTokens = 50_000
)

// InputBound is the most input tokens that a call is taken to count: one for
// each byte of text, since no tokenizer makes more, and an allowance for each
// image or file.
func (m Model) InputBound(textBytes, attachments int) int64 {
	allowance := int64(attachmentTokens)
	if attachments > 0 && strings.Contains(m.Name, "gpt-4o-mini") {
		allowance = miniAttachmentTokens
	}
	return framingTokens + int64(textBytes) + int64(attachments)*allowance
}

func (m Model) cost(u Usage) Money {
	if reported := u.CostUSD; reported != nil && *reported >= 0 && !m.Configured {
		return min(Dollars(*reported), maxCost)
	}
	return m.Price.cost(u)
}
