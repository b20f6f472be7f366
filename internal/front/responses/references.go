package responses

import (
	"bytes"
	"context"

	"toolgate/internal/chat"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
)

// maxReferences bounds the item references in one request.
const maxReferences = 4096

// A resolver finds stored items by their ids, and reads each response only once.
type resolver struct {
	archive
	known   map[string]entry
	largest int64 // of the responses, which are in memory one at a time
}

// resolve replaces each item reference in the input by the item.
func (a archive) resolve(ctx context.Context, input []entry) error {
	r := resolver{archive: a, known: map[string]entry{}}
	var references, size int64
	for i, e := range input {
		if e.kind != "item_reference" {
			continue
		}
		if references == maxReferences {
			return chat.Invalid("input", "The input has more than %d item references; send the items, or use previous_response_id.", maxReferences)
		}
		it, err := r.find(ctx, e.id())
		if err != nil {
			return notFound(err, "item", e.id())
		}
		input[i], references, size = it, references+1, size+int64(len(it.raw))
		if size > a.limit {
			return errTooMuchHistory
		}
	}
	return nil
}

func (r *resolver) find(ctx context.Context, id string) (entry, error) {
	if it, found := r.known[id]; found {
		return it, nil
	}
	_, content, err := r.objects.Load(ctx, r.ref(object.Response, responseOf(id)), r.allow)
	if err != nil {
		return entry{}, err
	}
	output := rawjson.Value(content).Get("response", "output")
	if err := r.charge(int64(len(output))); err != nil {
		return entry{}, err
	}
	for _, it := range splitEntries(bytes.Clone(output)) {
		r.known[it.id()] = it
	}
	if it, found := r.known[id]; found {
		return it, nil
	}
	return entry{}, object.ErrNotFound
}

func (r *resolver) allow(size int64) error {
	more := max(size-r.largest, 0)
	r.largest += more
	return r.charge(more)
}
