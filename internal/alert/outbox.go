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
	letterFormat = 1
	dueIndex     = "alerts/due" // of ids, by when to look at them next, in Unix microseconds
	dueBatch     = 100

	sendTimeout = 10 * time.Second
	claimTerm   = 3 * sendTimeout // after which another replica may try
	giveUpAfter = 24 * time.Hour
	longestWait = 15 * time.Minute
)

// A letter is an alert as it is stored. It stays until a day after its window
// has ended, which is what keeps the alert from being raised again.
type letter struct {
	V       int             `json:"v"`
	Body    json.RawMessage `json:"body,omitempty"` // empty once it is done with
	Raised  time.Time       `json:"raised"`
	Due     time.Time       `json:"due"`
	Expires time.Time       `json:"expires,omitzero"`
}

func (l letter) encode() ([]byte, time.Duration, error) {
	value, err := json.Marshal(l)
	if l.Expires.IsZero() {
		return value, 0, err
	}
	return value, max(time.Until(l.Expires), time.Second), err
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

func letterName(id string) string { return "alerts/" + id }

// add stores an alert unless it is there. It lists it either way, in case the
// replica that stored it died before doing so.
func (o *outbox) add(ctx context.Context, id string, m message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	l := letter{V: letterFormat, Body: body, Raised: m.Timestamp, Due: m.Timestamp}
	if m.ResetsAt != nil {
		l.Expires = m.ResetsAt.Add(giveUpAfter + longestWait)
	}
	value, ttl, err := l.encode()
	if err == nil {
		_, err = o.store.Swap(ctx, "", letterName(id), nil, value, ttl)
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
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimTerm)
		_ = o.deliver(ctx, to, entry.Member)
		cancel()
	}
}

func (o *outbox) deliver(ctx context.Context, to config.Alerts, id string) error {
	l, claimed, err := o.claim(ctx, id)
	if err != nil {
		return err
	}
	if claimed {
		l = o.attempt(ctx, to, id, l)
		if err := store.Update(ctx, o.store, "", letterName(id), func([]byte) ([]byte, time.Duration, error) { return l.encode() }); err != nil {
			return err
		}
	}
	if l.Body == nil {
		return o.store.Unindex(ctx, "", dueIndex, id)
	}
	// Not simply when it is due: another replica may have claimed it, and be about to set an earlier time.
	next := min(time.Until(l.Due), pause(time.Since(l.Raised)))
	return o.store.Index(ctx, "", dueIndex, id, time.Now().Add(next).UnixMicro())
}

// pause is half an alert's age, so that the waits between attempts grow.
func pause(age time.Duration) time.Duration { return min(max(age/2, time.Second), longestWait) }

// claim returns a letter, and whether it is now this replica's to send.
func (o *outbox) claim(ctx context.Context, id string) (l letter, claimed bool, err error) {
	err = store.Update(ctx, o.store, "", letterName(id), func(old []byte) ([]byte, time.Duration, error) {
		l, claimed = letter{}, false
		if old == nil {
			return nil, 0, store.ErrUnchanged
		}
		if err := store.Unmarshal("an alert", old, letterFormat, &l); err != nil {
			return nil, 0, err
		}
		if l.Body == nil || time.Now().Before(l.Due) {
			return nil, 0, store.ErrUnchanged
		}
		l.Due, claimed = time.Now().Add(claimTerm), true
		return l.encode()
	})
	return l, claimed, err
}

// attempt sends a letter, and returns it as it is afterwards.
func (o *outbox) attempt(ctx context.Context, to config.Alerts, id string, l letter) letter {
	switch err, age := o.send(ctx, to, id, l.Body), time.Since(l.Raised); {
	case err == nil:
		l.Body = nil
	case age > giveUpAfter:
		o.log.Error("an alert was not delivered in a day, and is dropped", "alert", string(l.Body), "error", err)
		l.Body = nil
	default:
		o.log.Warn("an alert was not delivered, and will be tried again; check alerts.url", "id", id, "error", err)
		l.Due = time.Now().Add(pause(age))
	}
	return l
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
