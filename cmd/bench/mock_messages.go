package main

import (
	"fmt"
	"net/http"
	"time"
)

// answerAsClaude serves the orders reply and stream in the Messages API.
func answerAsClaude(w http.ResponseWriter, o order, text string) {
	const head = `{"id":"msg_1","type":"message","role":"assistant","model":"bench-claude","usage":{"input_tokens":250,"output_tokens":20},`
	if o.kind != stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, head+`"content":[{"type":"text","text":%q}],"stop_reason":"end_turn"}`, text)
		return
	}
	event := func(kind, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fields) }
	w.Header().Set("Content-Type", "text/event-stream")
	event("message_start", `,"message":`+head+`"content":[]}`)
	event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	for i := range streamChunks {
		if i > 0 {
			time.Sleep(chunkGap)
			text = chunkText
		}
		event("content_block_delta", fmt.Sprintf(`,"index":0,"delta":{"type":"text_delta","text":%q}`, text))
		w.(http.Flusher).Flush()
	}
	event("content_block_stop", `,"index":0`)
	event("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":20}`)
	event("message_stop", "")
}
