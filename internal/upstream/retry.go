package upstream

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	maxRetries = 2 // of one call at one upstream
	firstPause = 250 * time.Millisecond
	// longestPause is the most Retry-After that is waited for. Beyond it, a fallback or the client decides.
	longestPause = 10 * time.Second
)

// retries counts the repeats of one call at one upstream.
type retries int

// wait returns nil once it is time to try again, or else the error to give up with.
func (r *retries) wait(ctx context.Context, f *failure) error {
	if *r == maxRetries || f.final || !f.transient() || f.retryAfter > longestPause {
		return f
	}
	backoff := firstPause << *r
	*r++
	timer := time.NewTimer(max(f.retryAfter, backoff/2) + rand.N(backoff/2))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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
