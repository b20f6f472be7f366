package admin

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/event"
)

const (
	maxCreditUSD   = 1_000_000
	maxCreditCount = 1_000_000_000_000
	maxReason      = 500
)

// A creditRequest has one of three amounts, like a budget.
type creditRequest struct {
	USD      float64 `json:"usd,omitempty"`
	Tokens   int64   `json:"tokens,omitempty"`
	Requests int64   `json:"requests,omitempty"`
	User     *string `json:"user,omitempty"` // "" is the user of requests that name none
	Reason   string  `json:"reason"`
}

func (r creditRequest) credit() (budgets.Credit, error) {
	given := config.Budget{USD: r.USD, Tokens: r.Tokens, Requests: r.Requests}
	c := budgets.Credit{Unit: budgets.Unit(given.Unit()), Reason: strings.TrimSpace(r.Reason), EachUser: r.User != nil}
	c.Amount, c.User = cmp.Or(int64(budgets.Dollars(r.USD)), r.Tokens, r.Requests), *cmp.Or(r.User, new(""))
	switch {
	case c.Unit == "" || c.Amount <= 0 || r.USD < 0 || r.Tokens < 0 || r.Requests < 0:
		return c, chat.Invalid("usd", `a credit needs exactly one of usd, tokens and requests, above zero, as in {"usd": 5, "reason": "a crash"}`)
	case r.USD > maxCreditUSD || r.Tokens > maxCreditCount || r.Requests > maxCreditCount:
		return c, chat.Invalid(string(c.Unit), "a credit is at most $%d, or %d tokens or requests", maxCreditUSD, int64(maxCreditCount))
	case len(c.Reason) > maxReason:
		return c, chat.Invalid("reason", "a reason has at most %d bytes", maxReason)
	case len(c.User) > maxUserName:
		return c, chat.Invalid("user", "a user's name has at most %d bytes", maxUserName)
	}
	return c, nil
}

// A credit is a budgets.Credit as the API shows it.
type credit struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	By   string    `json:"by"`
	creditRequest
	Budgets []account.Balance `json:"budgets,omitempty"` // just after it was given
}

func describeCredit(c budgets.Credit) credit {
	described := credit{ID: c.ID, Time: c.Time, By: c.By, creditRequest: creditRequest{Reason: c.Reason}}
	switch c.Unit {
	case budgets.USD:
		described.USD = budgets.Money(c.Amount).Dollars()
	case budgets.Tokens:
		described.Tokens = c.Amount
	case budgets.Requests:
		described.Requests = c.Amount
	}
	if c.EachUser {
		described.User = &c.User
	}
	return described
}

// A payee is the key or the team that a route's path names.
type payee struct {
	key, team string
	action    string // in the audit trail
	account   func(user string) budgets.Account
}

func (s server) payeeOf(c echo.Context) (payee, error) {
	if strings.HasPrefix(c.Path(), "/admin/teams") {
		info, err := s.knownTeam(c)
		return payee{team: info.Name, action: "credit_team", account: func(user string) budgets.Account {
			a := account.OfTeam(info.Team)
			a.User = user
			return a
		}}, err
	}
	key, err := s.payingKey(c)
	return payee{key: param(c, "name"), action: "credit_key", account: func(user string) budgets.Account { return account.Of(key, user) }}, err
}

// payingKey returns the key in the path as it is now. An open proxy's callers pay under their own names.
func (s server) payingKey(c echo.Context) (*config.Key, error) {
	if err := s.Keys.Refresh(c.Request().Context()); err != nil {
		return nil, err
	}
	known, err := s.knownKey(c, param(c, "name"))
	if err != nil {
		return nil, err
	}
	key := *known
	key.Name = param(c, "name")
	return &key, nil
}

func (s server) giveCredit(c echo.Context) error {
	ctx := c.Request().Context()
	to, err := s.payeeOf(c)
	if err != nil {
		return err
	}
	var body creditRequest
	if err := readJSON(c, &body); err != nil {
		return err
	}
	wanted, err := body.credit()
	if err != nil {
		return err
	}
	wanted.Team, wanted.By = to.team, actorOf(c).Name
	given, err := s.Ledger.Credit(ctx, to.account(wanted.User), wanted)
	if errors.Is(err, budgets.ErrNothingToCredit) {
		return chat.Invalid(string(wanted.Unit), `%v: a credit in %s goes to the shared budgets in %[2]s of this key or team, or with "user" to those for each user`, err, wanted.Unit)
	} else if err != nil {
		return err
	}
	amount := strconv.FormatFloat(cmp.Or(body.USD, float64(body.Tokens), float64(body.Requests)), 'f', -1, 64)
	s.recordChange(c, event.Scope{Key: to.key, User: given.User}, event.AdminAction{
		Action: to.action, Target: param(c, "name"), Detail: fmt.Sprintf("%s %s: %s", amount, given.Unit, given.Reason),
	})
	described := describeCredit(given)
	balances, _ := s.Ledger.Balances(ctx, to.account(given.User)) // the credit is given, and must not seem to have failed
	described.Budgets = account.Describe(balances)
	return c.JSON(http.StatusCreated, described)
}

func (s server) listCredits(c echo.Context) error {
	of, err := s.payeeOf(c)
	if err != nil {
		return err
	}
	given, err := s.Ledger.Credits(c.Request().Context(), of.key, of.team)
	if err != nil {
		return err
	}
	credits := make([]credit, len(given))
	for i, one := range given {
		credits[i] = describeCredit(one)
	}
	return sendPage(c, credits, func(c credit) string { return fmt.Sprintf("%019d%s", math.MaxInt64-c.Time.UnixNano(), c.ID) })
}
