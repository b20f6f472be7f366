package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"toolgate/internal/retry"
	"toolgate/internal/store"
)

var (
	// ErrTimeout says that nobody decided in time, which denies the call.
	ErrTimeout = errors.New("no operator decided in time")
	// ErrNotPending says that an approval is unknown, decided or no longer waited for.
	ErrNotPending = errors.New("that approval is not pending: it was decided, timed out, or its request has ended")
)

const (
	pendingIndex   = "control/approvals"
	approvalFormat = 1
	// An approval outlives its asker by at most lease, should that replica die.
	lease = 30 * time.Second
)

// Approval is a tool call that waits for an operator. Ask fills in ID and the times.
type Approval struct {
	ID        string    `json:"id"`
	Key       string    `json:"key"`
	User      string    `json:"user,omitempty"`
	Session   string    `json:"session"`
	Tool      string    `json:"tool"`
	Arguments string    `json:"arguments"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

type storedApproval struct {
	V int `json:"v"`
	Approval
}

// An approval is two values: its details, which never change, and its state,
// which leaves pending exactly once.
func detailsName(id string) string { return "control/approval/" + id }
func stateName(id string) string   { return "control/decision/" + id }

const (
	pending  = "pending"
	approved = "approved"
	denied   = "denied"
)

// Ask waits until an operator on any replica decides on a call. It returns
// false with ErrTimeout after timeout, and with the context's cause if that ends.
func (c *Control) Ask(ctx context.Context, a Approval, timeout time.Duration) (bool, error) {
	a.ID, a.CreatedAt = "a_"+strings.ToLower(rand.Text()), time.Now().UTC()
	a.ExpiresAt = a.CreatedAt.Add(timeout)
	decided := c.await(a.ID)
	defer c.withdraw(context.WithoutCancel(ctx), a.ID)
	if err := c.post(ctx, a); err != nil {
		return false, err
	}
	deadline, renewal := time.After(timeout), time.Tick(lease/3)
	for {
		select {
		case verdict := <-decided:
			return verdict, nil
		case <-renewal:
			_ = c.store.Touch(ctx, "", lease, detailsName(a.ID), stateName(a.ID)) // tried again before the lease ends
		case <-deadline:
			return c.expire(ctx, a.ID)
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

func (c *Control) post(ctx context.Context, a Approval) error {
	details, err := json.Marshal(storedApproval{approvalFormat, a})
	if err != nil {
		return err
	}
	if err := c.store.Put(ctx, "", detailsName(a.ID), details, lease); err != nil {
		return err
	}
	if err := c.store.Put(ctx, "", stateName(a.ID), []byte(pending), lease); err != nil {
		return err
	}
	return c.store.Index(ctx, "", pendingIndex, a.ID, a.CreatedAt.UnixMicro())
}

// expire ends the wait, yet honours a decision that an operator was told is made.
func (c *Control) expire(ctx context.Context, id string) (bool, error) {
	if ended, err := c.store.Swap(ctx, "", stateName(id), []byte(pending), nil, 0); ended || err != nil {
		return false, ErrTimeout
	}
	states, err := c.store.Get(ctx, "", stateName(id))
	if err != nil || states[0] == nil {
		return false, ErrTimeout
	}
	return string(states[0]) == approved, nil
}

func (c *Control) await(id string) <-chan bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiters[id] = make(chan bool, 1)
	return c.waiters[id]
}

// withdraw may fail to reach the store; the lease then does its work.
func (c *Control) withdraw(ctx context.Context, id string) {
	c.mu.Lock()
	delete(c.waiters, id)
	c.mu.Unlock()
	if c.store.Delete(ctx, "", stateName(id), detailsName(id)) == nil {
		_ = c.store.Unindex(ctx, "", pendingIndex, id)
	}
}

// wakeDecided hands decisions to the calls that wait on this replica.
func (c *Control) wakeDecided(ctx context.Context) {
	c.mu.Lock()
	ids := slices.Collect(maps.Keys(c.waiters))
	c.mu.Unlock()
	if len(ids) == 0 {
		return
	}
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = stateName(id)
	}
	states, err := c.store.Get(ctx, "", names...)
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, id := range ids {
		if waiter, state := c.waiters[id], string(states[i]); waiter != nil && (state == approved || state == denied) {
			waiter <- state == approved
			delete(c.waiters, id)
		}
	}
}

// Decide approves or denies a pending call, and returns it. Only the first
// decision counts.
func (c *Control) Decide(ctx context.Context, id string, approve bool) (Approval, error) {
	details, err := c.store.Get(ctx, "", detailsName(id))
	if err != nil || details[0] == nil {
		return Approval{}, cmp.Or(err, ErrNotPending)
	}
	a, err := parseApproval(details[0])
	if err != nil {
		return Approval{}, err
	}
	state := denied
	if approve {
		state = approved
	}
	if first, err := c.store.Swap(ctx, "", stateName(id), []byte(pending), []byte(state), lease); !first {
		return Approval{}, cmp.Or(err, ErrNotPending)
	}
	_ = c.store.Publish(ctx, topic, nil) // the asker also polls
	return a, nil
}

// deliveryPatience is several polls of a replica that has missed the announcement.
const deliveryPatience = 3 * time.Second

// Delivered waits until the call that asked has taken a decision up, and reports
// false if that does not happen soon: its replica may have died.
func (c *Control) Delivered(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, deliveryPatience)
	defer cancel()
	pause := retry.Backoff{First: 4 * time.Millisecond, Max: pollInterval}
	for pause.Wait(ctx) == nil {
		if states, err := c.store.Get(ctx, "", stateName(id)); err == nil && states[0] == nil {
			return true
		}
	}
	return false
}

func parseApproval(details []byte) (Approval, error) {
	var stored storedApproval
	err := store.Unmarshal("an approval", details, approvalFormat, &stored)
	return stored.Approval, err
}

// Approvals returns the pending calls of all replicas, oldest first.
func (c *Control) Approvals(ctx context.Context) ([]Approval, error) {
	entries, err := c.store.Range(ctx, "", pendingIndex, math.MaxInt64, 0)
	if err != nil {
		return nil, err
	}
	var names, orphans []string
	slices.Reverse(entries)
	for _, entry := range entries {
		names = append(names, stateName(entry.Member), detailsName(entry.Member))
	}
	values, err := c.store.Get(ctx, "", names...)
	if err != nil {
		return nil, err
	}
	var list []Approval
	for i, entry := range entries {
		state, details := values[2*i], values[2*i+1]
		if details == nil {
			orphans = append(orphans, entry.Member)
		} else if string(state) == pending {
			a, err := parseApproval(details)
			if err != nil {
				return nil, err
			}
			list = append(list, a)
		}
	}
	if len(orphans) > 0 {
		_ = c.store.Unindex(ctx, "", pendingIndex, orphans...) // or else next time
	}
	return list, nil
}
