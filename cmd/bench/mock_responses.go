package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// answerWithResponse serves the orders reply and stream in the Responses API.
func answerWithResponse(w http.ResponseWriter, o order, text string) {
	const (
		head    = `{"id":"resp_1","object":"response","created_at":1,"model":"bench-gpt",`
		message = `{"id":"msg_1","type":"message","role":"assistant",`
		place   = `,"item_id":"msg_1","output_index":0,"content_index":0`
	)
	whole := text
	if o.kind == stream {
		whole += strings.Repeat(chunkText, streamChunks-1)
	}
	part := fmt.Sprintf(`{"type":"output_text","text":%q,"annotations":[]}`, whole)
	item := message + `"status":"completed","content":[` + part + `]}`
	response := head + `"status":"completed","output":[` + item + `],"usage":{"input_tokens":250,"output_tokens":20,"total_tokens":270}}`
	if o.kind != stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, response)
		return
	}
	sequence := 0
	event := func(kind, fields string) {
		fmt.Fprintf(w, "event: response.%s\ndata: {\"type\":\"response.%[1]s\",\"sequence_number\":%d%s}\n\n", kind, sequence, fields)
		sequence++
	}
	w.Header().Set("Content-Type", "text/event-stream")
	event("created", `,"response":`+head+`"status":"in_progress","output":[]}`)
	event("output_item.added", `,"output_index":0,"item":`+message+`"status":"in_progress","content":[]}`)
	event("content_part.added", place+`,"part":{"type":"output_text","text":"","annotations":[]}`)
	for i := range streamChunks {
		if i > 0 {
			time.Sleep(chunkGap)
			text = chunkText
		}
		event("output_text.delta", fmt.Sprintf(place+`,"delta":%q,"logprobs":[]`, text))
		w.(http.Flusher).Flush()
	}
	event("output_text.done", fmt.Sprintf(place+`,"text":%q,"logprobs":[]`, whole))
	event("content_part.done", place+`,"part":`+part)
	event("output_item.done", `,"output_index":0,"item":`+item)
	event("completed", `,"response":`+response)
}
