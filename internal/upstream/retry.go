package upstream

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"toolgate/internal/retry"
)

const (
	maxRetries = 2 // of one call at one upstream
	firstPause = 250 * time.Millisecond
	// longestPause is the most Retry-After that is waited for. Beyond it, a fallback or the client decides.
	longestPause = 10 * time.Second
)

// retries counts the repeats of one call at one upstream.
type retries struct {
	made    int
	backoff retry.Backoff
}

func newRetries() *retries {
	return &retries{backoff: retry.Backoff{First: firstPause, Max: longestPause}}
}

// wait returns nil once it is time to try again, or else the error to give up with.
func (r *retries) wait(ctx context.Context, f *failure) error {
	if r.made == maxRetries || f.final || !f.transient() || f.retryAfter > longestPause {
		return f
	}
	r.made++
	return retry.Sleep(ctx, f.retryAfter+r.backoff.Next())
}

func retryAfter(header http.Header, now time.Time) time.Duration {
	seconds := 0.0
	if milliseconds, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = milliseconds / 1000
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = date.Sub(now).Seconds()
	} else {
		seconds, _ = strconv.ParseFloat(header.Get("Retry-After"), 64)
	}
	if seconds > 0 {
		return time.Duration(min(seconds, 24*60*60) * float64(time.Second))
	}
	return 0
}

var delayInWords = pattern(`(?i)(?:try again|retry) in ((?:[\d.]+(?:ms|[hms]))+)\b`)

// delayInBody finds the delay that Gemini gives in an error's details, and others in its words.
func (f *failure) delayInBody() time.Duration {
	text := ""
	if match := delayInWords().FindStringSubmatch(f.message); match != nil {
		text = match[1]
	}
	for detail := range f.detail.Get("details").Items() {
		text = cmp.Or(detail.Get("retryDelay").Text(), text)
	}
	delay, _ := time.ParseDuration(text)
	return min(max(delay, 0), 24*time.Hour)
}
