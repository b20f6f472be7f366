package budgets

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Unit is what a limit counts.
type Unit string

// The units. Amounts of USD are [Money]; Tokens are input and output together.
const (
	USD      Unit = "usd"
	Tokens   Unit = "tokens"
	Requests Unit = "requests"
)

// Window is the stretch of the UTC calendar after which a limit starts afresh.
type Window string

// The windows. A Week begins on Monday, and Total never ends.
const (
	Minute Window = "minute"
	Hour   Window = "hour"
	Day    Window = "day"
	Week   Window = "week"
	Month  Window = "month"
	Total  Window = "total"
)

// end is when the window around now closes, or zero if it never does.
func (w Window) end(now time.Time) time.Time {
	now = now.UTC()
	next := func(length time.Duration) time.Time { return now.Truncate(length).Add(length) }
	switch w {
	case Minute:
		return next(time.Minute)
	case Hour:
		return next(time.Hour)
	case Day:
		return next(24 * time.Hour)
	case Week:
		return next(7 * 24 * time.Hour) // Truncate counts from 1 January of year 1, a Monday
	case Month:
		return time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Time{}
}

// A Limit allows Amount of Unit in each window.
type Limit struct {
	Unit     Unit
	Per      Window
	Amount   int64
	EachUser bool // each end user has that much; requests that name none count as one user
}

// String describes the limit, as in "$20.00 per day".
func (l Limit) String() string {
	text := l.Unit.format(l.Amount) + " per " + string(l.Per)
	if l.Per == Total {
		text = l.Unit.format(l.Amount) + " in total"
	}
	if l.EachUser {
		text += " for each user"
	}
	return text
}

func (l Limit) check() error {
	knownUnit := l.Unit == USD || l.Unit == Tokens || l.Unit == Requests
	if !knownUnit || !slices.Contains([]Window{Minute, Hour, Day, Week, Month, Total}, l.Per) {
		return fmt.Errorf("budgets: a limit of %q per %q has an unknown unit or window", l.Unit, l.Per)
	}
	return nil
}

func (u Unit) format(amount int64) string {
	if u == USD {
		return Money(amount).String()
	}
	return strconv.FormatInt(amount, 10) + " " + string(u)
}
