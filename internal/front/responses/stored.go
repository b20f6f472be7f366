package responses

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/chat/item"
	"toolgate/internal/history"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
)

const (
	maxChain      = 10_000 // responses that follow one another by previous_response_id
	parallelReads = 16
)

// An archive holds one key's responses and conversations.
type archive struct {
	objects *object.Store
	key     string
	ttl     time.Duration // of a response, from when it was last continued
	limit   int64         // on the bytes of the items that one request continues

	charge func(bytes int64) error // counts what a request reads as in flight; nil where there is no request
}

// A stored response has only the items that it added. The rest are its ancestors'.
type stored struct {
	response  rawjson.Value
	input     []entry
	ancestors []string // oldest first
	turn      history.Ref
	template  *template // of a background response
}

// storedLinks are the small parts of a stored response. The large ones stay raw.
type storedLinks struct {
	Ancestors []string    `json:"ancestors,omitempty"`
	Turn      history.Ref `json:"turn,omitzero"`
	Template  *template   `json:"outset,omitempty"`
}

func (s *stored) json() io.Reader {
	links, _ := json.Marshal(storedLinks{s.ancestors, s.turn, s.template}) // strings, and JSON that has been checked
	return bytes.NewReader(rawjson.Build("links", rawjson.Value(links), "response", s.response, "input", joinEntries(s.input)))
}

func readStored(content rawjson.Value) (*stored, error) {
	fields := content.Object()
	var links storedLinks
	if err := json.Unmarshal(fields.Get("links"), &links); err != nil {
		return nil, fmt.Errorf("a stored response is damaged: %w", err)
	}
	return &stored{fields.Get("response"), splitEntries(fields.Get("input")), links.Ancestors, links.Turn, links.Template}, nil
}

func (s *stored) id() string      { return s.response.Get("id").Text() }
func (s *stored) output() []entry { return splitEntries(s.response.Get("output")) }

func (s *stored) running() bool {
	status := s.response.Get("status").Text()
	return status == "queued" || status == "in_progress"
}

// vendorIDs are those of the output's ids that do not tell which response they are of.
func (s *stored) vendorIDs() (ids []string) {
	for it := range s.response.Get("output").Items() {
		if id := it.Get("id").Text(); !isOwn(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (a archive) ref(kind object.Kind, id string) object.Ref {
	return object.Ref{Key: a.key, Kind: kind, ID: id}
}

// save stores a new response. It can also be found by the ids of its output.
func (a archive) save(ctx context.Context, s *stored) error {
	o := object.Object{Ref: a.ref(object.Response, s.id()), Expires: time.Now().Add(a.ttl), Aliases: s.vendorIDs()}
	_, err := a.objects.Put(ctx, o, s.json())
	return err
}

// complete gives a background response its end, unless it has one, and returns it as it is then.
func (a archive) complete(ctx context.Context, response rawjson.Value, turn history.Ref) (s *stored, err error) {
	id := response.Get("id").Text()
	_, err = a.objects.Update(ctx, a.ref(object.Response, id), func(o *object.Object) (io.Reader, error) {
		if s, err = a.read(ctx, *o); err != nil || !s.running() {
			return nil, err
		}
		s.response, s.turn = response, turn
		o.Aliases = s.vendorIDs()
		return s.json(), a.addToConversation(ctx, s)
	})
	return s, notFound(err, "response", id)
}

func (a archive) read(ctx context.Context, o object.Object) (*stored, error) {
	content, err := a.objects.Read(ctx, o)
	if err != nil {
		return nil, err
	}
	return readStored(content)
}

func (a archive) response(ctx context.Context, id string) (*stored, error) {
	o, content, err := a.objects.Load(ctx, a.ref(object.Response, id), a.charge)
	if err == nil && o.ID != id { // it is an item's
		err = object.ErrNotFound
	}
	if err != nil {
		return nil, notFound(err, "response", id)
	}
	return readStored(content)
}

// items returns the input and output of those of the responses that still exist, in order.
func (a archive) items(ctx context.Context, ids []string) ([]entry, error) {
	objects, err := a.objects.GetAll(ctx, a.key, object.Response, ids)
	if err != nil {
		return nil, err
	}
	var size int64
	for _, o := range objects {
		size += o.Size
	}
	if err := a.allowHistory(size); err != nil {
		return nil, err
	}
	items := make([][]entry, len(objects))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, o := range objects {
		reads.Go(func() error {
			s, err := a.read(ctx, o)
			if err == nil {
				items[i] = append(s.input, s.output()...)
				err = a.renew(ctx, o)
			}
			if errors.Is(err, object.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	err = reads.Wait()
	if len(objects) < len(ids) {
		return paired(slices.Concat(items...)), err
	}
	return slices.Concat(items...), err
}

// allowHistory admits the stored items that a request continues.
func (a archive) allowHistory(size int64) error {
	if size > a.limit {
		return errTooMuchHistory
	}
	return a.charge(size)
}

var errTooMuchHistory = &chat.Error{Status: http.StatusRequestEntityTooLarge, Code: "request_too_large",
	Message: "The stored items of this conversation are larger than max_request_size; compact it, or start a new one."}

// renew keeps a response for as long as those that continue it, nearly: it writes only once an eighth of the time is gone.
func (a archive) renew(ctx context.Context, o object.Object) error {
	if time.Until(o.Expires) > a.ttl-a.ttl/8 {
		return nil
	}
	_, err := a.objects.Update(ctx, o.Ref, func(o *object.Object) (io.Reader, error) {
		o.Expires = time.Now().Add(a.ttl)
		return nil, nil
	})
	return err
}

// paired leaves out what has lost its other half to a deletion, since upstreams
// refuse that. The calls at the very end still wait for their results.
func paired(entries []entry) []entry {
	halves := map[string]int{}
	for _, e := range entries {
		halves[e.Get("call_id").Text()]++
	}
	waiting := len(entries)
	for waiting > 0 && !item.IsResult(entries[waiting-1].Object) && entries[waiting-1].Get("role").Text() != "user" {
		waiting--
	}
	whole := slices.DeleteFunc(slices.Clone(entries[:waiting]), func(e entry) bool {
		id := e.Get("call_id").Text()
		return id != "" && halves[id] == 1
	})
	return append(whole, entries[waiting:]...)
}
