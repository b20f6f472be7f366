package activity

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"toolgate/budgets"
	"toolgate/internal/event"
	"toolgate/internal/store"
)

const (
	refusalsName  = "activity/refusals"
	refusalsKeep  = time.Hour
	refusalsEvery = time.Second
	maxRefusals   = 200
	maxReason     = 400
)

// A Refusal is the requests of one key and end user that were turned away for one cause.
type Refusal struct {
	Key    string    `json:"key"`
	User   string    `json:"user,omitempty"`
	Code   string    `json:"code"`
	Reason string    `json:"reason"` // of the last one
	Times  int       `json:"times"`
	Last   time.Time `json:"last"`
}

type storedRefusals struct {
	V    int       `json:"v"`
	List []Refusal `json:"list"`
}

// refusals are those that are not written yet.
type refusals struct {
	mu        sync.Mutex
	list      []Refusal
	writtenAt time.Time
}

// refusalCodes are those for which the operator's settings or orders are the cause.
var refusalCodes = []string{"budget_exhausted", "model_not_priced", "model_not_allowed", "paused", "storage_full"}

func (b *Board) noteRefusal(scope event.Scope, e event.RequestEnd) {
	if e.Cause == nil || scope.Key == "" {
		return
	}
	if _, limited := errors.AsType[*budgets.RateLimitError](e.Cause); !limited && !slices.Contains(refusalCodes, e.Code) {
		return
	}
	reason, _, _ := strings.Cut(e.Cause.Error(), ":\n")
	refusal := Refusal{scope.Key, strings.Clone(scope.User), e.Code, b.excerpt(reason, maxReason), 1, time.Now().UTC()}
	b.refusals.mu.Lock()
	defer b.refusals.mu.Unlock()
	b.refusals.list = with(b.refusals.list, refusal)
}

// with puts a refusal first, and counts earlier ones of its kind into it.
func with(list []Refusal, r Refusal) []Refusal {
	if at := slices.IndexFunc(list, func(o Refusal) bool { return o.Key == r.Key && o.User == r.User && o.Code == r.Code }); at >= 0 {
		r.Times += list[at].Times
		list = slices.Delete(list, at, at+1)
	}
	return slices.Insert(list[:min(len(list), maxRefusals-1)], 0, r)
}

func (b *Board) writeRefusals(ctx context.Context) {
	b.refusals.mu.Lock()
	var news []Refusal
	if len(b.refusals.list) > 0 && time.Since(b.refusals.writtenAt) >= refusalsEvery {
		news, b.refusals.list, b.refusals.writtenAt = b.refusals.list, nil, time.Now()
	}
	b.refusals.mu.Unlock()
	if news == nil {
		return
	}
	_ = store.Update(ctx, b.store, "", refusalsName, func(old []byte) ([]byte, time.Duration, error) {
		list, err := decodeRefusals(old)
		for _, r := range slices.Backward(news) {
			list = with(list, r)
		}
		return encode(storedRefusals{format, list}), refusalsKeep, err
	})
}

// Refusals lists up to 200 kinds of refusal that last came within an hour, on any replica, the latest first.
func (b *Board) Refusals(ctx context.Context) ([]Refusal, error) {
	values, err := b.store.Get(ctx, "", refusalsName)
	if err != nil {
		return nil, err
	}
	return decodeRefusals(values[0])
}

func decodeRefusals(value []byte) ([]Refusal, error) {
	stored := storedRefusals{List: []Refusal{}}
	err := decode("the list of refusals", value, &stored)
	return slices.DeleteFunc(stored.List, func(r Refusal) bool { return time.Since(r.Last) > refusalsKeep }), err
}
