// Package alert tells the operator, by signed webhook, that a budget is filling up.
//
// A request only notes in memory what it has seen. The alert is then put into the
// store under a name that every replica would give it, so that it is there once,
// and whichever replica leases it delivers it.
package alert

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"toolgate/budgets"
	"toolgate/internal/account"
)

// An occasion is what there is one alert for: a budget, a window and a threshold.
// A budget whose amount was changed is a new one; one that was credited is not.
type occasion struct {
	key, team, user string
	limit           budgets.Limit
	windowEnd       int64
	threshold       float64
}

func occasionOf(r budgets.Reading, threshold float64) occasion {
	o := occasion{team: r.Team, limit: r.Limit, windowEnd: r.ResetsAt.Unix(), threshold: threshold}
	o.limit.Amount -= r.Credit
	if r.Team == "" {
		o.key = r.Key
	}
	if r.EachUser {
		o.user = r.User
	}
	return o
}

// id is also the webhook's, so a receiver can tell a repeated delivery.
func (o occasion) id() string {
	name := fmt.Sprintf("%q %q %q %s %s %d %t %d %g",
		o.key, o.team, o.user, o.limit.Unit, o.limit.Per, o.limit.Amount, o.limit.EachUser, o.windowEnd, o.threshold)
	return fmt.Sprintf("msg_%.16x", sha256.Sum256([]byte(name)))
}

func spentShare(b budgets.Balance) float64 { return float64(b.Spent) / float64(b.Amount) }

// A message is the body of a webhook.
type message struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Text      string    `json:"text"`
	Key       string    `json:"key,omitempty"`
	User      string    `json:"user,omitempty"`
	Threshold float64   `json:"threshold"`
	account.Balance
}

func (o occasion) message(r budgets.Reading, now time.Time) message {
	return message{
		Type: "budget.threshold", Timestamp: now.UTC(), Text: o.sentence(r), Key: o.key, User: o.user, Threshold: o.threshold,
		Balance: account.Describe([]budgets.Balance{r.Balance})[0],
	}
}

func (o occasion) sentence(r budgets.Reading) string {
	who := "key " + o.key
	if o.team != "" {
		who = "team " + o.team
	}
	switch {
	case o.user != "":
		who = "user " + literal(o.user) + " of the " + who
	case o.limit.EachUser:
		who = "unnamed user of the " + who
	}
	text := fmt.Sprintf("The %s has spent %d%% of a budget of %s", who, int(100*spentShare(r.Balance)+1e-9), o.limit)
	if r.Credit > 0 {
		text += " and its credit"
	}
	if r.UsedUp {
		text += ", and calls are being refused"
	}
	if r.ResetsAt.IsZero() {
		return text + "."
	}
	return text + "; it resets at " + r.ResetsAt.UTC().Format("15:04 UTC on 2 January") + "."
}

// literal keeps a name that a client made up from mentioning or linking in a chat app.
func literal(name string) string {
	quoted := strconv.Quote(name)
	return "`" + strings.NewReplacer("`", "'", "<", "‹", ">", "›").Replace(quoted[1:len(quoted)-1]) + "`"
}
