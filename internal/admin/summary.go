package admin

import (
	"context"
	"time"

	"toolgate/budgets"
	"toolgate/internal/activity"
	"toolgate/internal/session"
)

// An activityNote is what the admin API adds to a session's own record.
type activityNote struct {
	// Billed differs from cost_usd, which limits count: it has the turns that
	// used no tool, and not what a fork's parent was billed.
	Billed    dollars   `json:"billed_usd"`
	Unpriced  bool      `json:"unpriced,omitempty"`
	Failure   string    `json:"failure,omitempty"`
	ChangedAt time.Time `json:"pending_changed_at,omitzero"`

	pending *activity.Pending
}

// A summary is a session's entry in the list.
type summary struct {
	*session.Session
	activityNote
}

// summarize also marks as live the sessions in which a request waits for the model, and so has no claim yet.
func (s server) summarize(ctx context.Context, sessions ...*session.Session) ([]summary, error) {
	uids := map[string][]string{}
	for _, sess := range sessions {
		uids[sess.Key] = append(uids[sess.Key], sess.UID)
	}
	states := map[string][]activity.State{}
	for key := range uids {
		var err error
		if states[key], err = s.Activity.Sessions(ctx, key, uids[key]...); err != nil {
			return nil, err
		}
	}
	summaries := make([]summary, len(sessions))
	for i, sess := range sessions {
		state := states[sess.Key][0]
		states[sess.Key] = states[sess.Key][1:]
		billed := budgets.Dollars(sess.CostUSD + state.UncountedUSD - state.InheritedUSD)
		note := activityNote{Billed: dollars(billed), Unpriced: state.Unpriced, Failure: state.Failure, pending: state.Pending}
		if state.Pending != nil {
			sess.Live, sess.Unfinished, note.ChangedAt = true, false, state.Pending.Changed
		}
		summaries[i] = summary{sess, note}
	}
	return summaries, nil
}
