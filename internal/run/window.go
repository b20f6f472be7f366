package run

import (
	"cmp"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/trim"
)

// A window is what a run knows of how much its model can read.
type window struct {
	tokens    int     // 0 if unknown
	reserved  int     // bytes that are sent beside the messages
	cutClient bool    // the operator set the size, or the upstream refused the messages
	scale     float64 // corrects estimates by what the upstream counted

	last trim.Result // of the latest fit, without its messages
}

// limitTo narrows the window to the operator's setting and to the model's own, where they are known.
func (w *window) limitTo(configured, model int) {
	w.cutClient = w.cutClient || configured > 0
	w.narrow(configured)
	w.narrow(model)
}

func (w *window) narrow(tokens int) {
	if tokens > 0 && (w.tokens == 0 || tokens < w.tokens) {
		w.tokens = tokens
	}
}

// fit returns as much of a history as the window holds.
func (w *window) fit(items []history.Item) ([]chat.Message, trim.Result, error) {
	weighed := make([]trim.Message, len(items))
	for i, item := range items {
		textBytes, attachments := item.Weight()
		weighed[i] = trim.Message{JSON: item.Raw, Own: item.Hidden, TextBytes: textBytes, Attachments: attachments}
	}
	fitted, err := trim.Fit(weighed, trim.Options{Window: w.tokens, Reserved: trim.Estimate(w.reserved, 0), CutClient: w.cutClient, Scale: w.scale})
	if err != nil {
		return nil, trim.Result{}, err
	}
	messages, err := keptMessages(items, fitted)
	if err != nil {
		return nil, trim.Result{}, err
	}
	fitted.Messages = nil
	w.last = fitted
	return messages, fitted, nil
}

// keptMessages returns the very messages of items wherever trimming has left
// them alone, since only those still know what they were made from.
func keptMessages(items []history.Item, fitted trim.Result) (messages []chat.Message, err error) {
	messages = make([]chat.Message, len(fitted.Messages))
	if !fitted.Changed() {
		for i := range messages {
			messages[i] = items[i].Message
		}
		return messages, nil
	}
	originals := make(map[*byte]chat.Message, len(items))
	for _, item := range items {
		originals[&item.Raw[0]] = item.Message
	}
	for i, kept := range fitted.Messages {
		if original := originals[&kept.JSON[0]]; len(original.Raw) == len(kept.JSON) {
			messages[i] = original
		} else if messages[i], err = chat.ParseMessage(kept.JSON); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// counted learns from the upstream's count of the latest fit.
func (w *window) counted(tokens int) { w.scale = trim.Correct(w.scale, w.last.After, tokens) }

// refused makes the next fit shorter than the one that the upstream refused.
// Its limit and its count of the prompt are 0 where it did not tell them.
func (w *window) refused(limit, prompt int) {
	w.cutClient = true
	sent := max(w.last.After, 1)
	if limit == 0 {
		w.narrow(sent * 3 / 4)
		return
	}
	w.narrow(limit)
	if actual := max(prompt, limit+limit/10); prompt > 0 || sent < actual {
		w.scale = cmp.Or(w.scale, 1) * float64(actual) / float64(sent)
	}
}

// resultLimit is the size in bytes of a quarter of the window, or 0.
func (w *window) resultLimit() int {
	const sample = 1 << 20
	return int(int64(w.tokens) / 4 * sample / int64(trim.Estimate(sample, 0)))
}
