package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"toolgate/internal/config"
	"toolgate/internal/store"
)

const (
	format   = 1
	dueIndex = "alerts/due" // of ids, by when to look at them next, in Unix microseconds
	dueBatch = 100

	sendTimeout = 10 * time.Second
	leaseTime   = 3 * sendTimeout // after which another replica may try
	giveUpAfter = 24 * time.Hour
	longestWait = 15 * time.Minute
)

// A record is an alert as it is stored. It stays until a day after its window
// has ended, which is what keeps the alert from being raised again.
type record struct {
	V       int             `json:"v"`
	Body    json.RawMessage `json:"body,omitempty"` // empty once it is done with
	Raised  time.Time       `json:"raised"`
	Due     time.Time       `json:"due"`
	Expires time.Time       `json:"expires,omitzero"`
}

func (rec record) encode() ([]byte, time.Duration, error) {
	value, err := json.Marshal(rec)
	if rec.Expires.IsZero() {
		return value, 0, err
	}
	return value, max(time.Until(rec.Expires), time.Second), err
}

// An outbox holds the alerts of all replicas.
type outbox struct {
	store  store.Store
	client *http.Client
	log    *slog.Logger
}

func newOutbox(s store.Store, log *slog.Logger) *outbox {
	// A redirect would turn the POST into a GET, whose success means nothing.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &outbox{store: s, client: &http.Client{CheckRedirect: stay}, log: log}
}

func recordName(id string) string { return "alerts/" + id }

// add stores an alert unless it is there. It lists it either way, in case the
// replica that stored it died before doing so.
func (o *outbox) add(ctx context.Context, id string, m message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	rec := record{V: format, Body: body, Raised: m.Timestamp, Due: m.Timestamp}
	if m.ResetsAt != nil {
		rec.Expires = m.ResetsAt.Add(giveUpAfter + longestWait)
	}
	value, ttl, err := rec.encode()
	if err == nil {
		_, err = o.store.Swap(ctx, "", recordName(id), nil, value, ttl)
	}
	if err != nil {
		return err
	}
	return o.store.Index(ctx, "", dueIndex, id, time.Now().UnixMicro())
}

// deliverDue tries the alerts whose time has come. After a failure of the store they are still due.
func (o *outbox) deliverDue(ctx context.Context, to config.Alerts) {
	due, _ := o.store.Range(ctx, "", dueIndex, time.Now().UnixMicro()+1, dueBatch)
	for _, entry := range slices.Backward(due) {
		if ctx.Err() != nil {
			return
		}
		// Once begun, a delivery is seen through, or it would be made again.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTime)
		_ = o.deliver(ctx, to, entry.Member)
		cancel()
	}
}

func (o *outbox) deliver(ctx context.Context, to config.Alerts, id string) error {
	rec, leased, err := o.lease(ctx, id)
	if err != nil {
		return err
	}
	if leased {
		rec = o.attempt(ctx, to, id, rec)
		if err := store.Update(ctx, o.store, "", recordName(id), func([]byte) ([]byte, time.Duration, error) { return rec.encode() }); err != nil {
			return err
		}
	}
	if rec.Body == nil {
		return o.store.Unindex(ctx, "", dueIndex, id)
	}
	// Not simply when it is due: another replica may have leased it, and be about to set an earlier time.
	next := min(time.Until(rec.Due), pause(time.Since(rec.Raised)))
	return o.store.Index(ctx, "", dueIndex, id, time.Now().Add(next).UnixMicro())
}

// pause is half an alert's age, so that the waits grow whichever replica tries next.
func pause(age time.Duration) time.Duration { return min(max(age/2, time.Second), longestWait) }

// lease returns a record, and whether it is now this replica's to send.
func (o *outbox) lease(ctx context.Context, id string) (rec record, leased bool, err error) {
	err = store.Update(ctx, o.store, "", recordName(id), func(old []byte) ([]byte, time.Duration, error) {
		rec, leased = record{}, false
		if old == nil {
			return nil, 0, store.ErrUnchanged
		}
		if err := store.Unmarshal("an alert", old, format, &rec); err != nil {
			return nil, 0, err
		}
		if rec.Body == nil || time.Now().Before(rec.Due) {
			return nil, 0, store.ErrUnchanged
		}
		rec.Due, leased = time.Now().Add(leaseTime), true
		return rec.encode()
	})
	return rec, leased, err
}

// attempt sends a record, and returns it as it is afterwards.
func (o *outbox) attempt(ctx context.Context, to config.Alerts, id string, rec record) record {
	err := o.send(ctx, to, id, rec.Body)
	switch age := time.Since(rec.Raised); {
	case err == nil:
		rec.Body = nil
	case age > giveUpAfter:
		o.log.Error("an alert was not delivered in a day, and is dropped", "alert", string(rec.Body), "error", err)
		rec.Body = nil
	default:
		o.log.Warn("an alert was not delivered, and will be tried again; check alerts.url", "id", id, "error", err)
		rec.Due = time.Now().Add(pause(age))
	}
	return rec
}

func (o *outbox) send(ctx context.Context, to config.Alerts, id string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	signer, err := webhooks.NewWebhook(to.Secret)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(webhooks.HeaderWebhookID, id)
	req.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(webhooks.HeaderWebhookSignature, signature)
	resp, err := o.client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err // a chat app's URL is itself a secret
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", resp.StatusCode)
	}
	return nil
}
