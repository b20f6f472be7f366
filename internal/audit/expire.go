package audit

import (
	"errors"
	"log/slog"
	"os"
	"time"
)

// expired is written before files are removed, so that Verify can tell
// retention from somebody's cutting off the chain's start.
type expired struct {
	Through int `json:"through_file"`
}

func (expired) Name() string { return "audit_expired" }

// expire applies the retention to this chain, and to those that no process holds.
func (l *Log) expire() {
	cutoff := time.Now().Add(-l.settings.Retention)
	chains, err := listChains(l.dir)
	for id, numbers := range chains {
		if p := (place{l.dir, id}); len(p.olderThan(cutoff, numbers[:1])) > 0 {
			err = errors.Join(err, l.expireChain(p, cutoff))
		}
	}
	if err != nil {
		slog.Warn("old audit files were not removed; the next try is in an hour", "error", err)
	}
}

func (l *Log) expireChain(p place, cutoff time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p == l.chain.place {
		return l.chain.expire(cutoff)
	}
	idle, err := lockChain(p, l.chain.maxSize)
	if errors.Is(err, errHeld) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(idle.expire(cutoff), idle.close())
}

func (c *chain) expire(cutoff time.Time) error {
	chains, err := listChains(c.dir)
	old := c.olderThan(cutoff, chains[c.id])
	if len(old) == 0 {
		return err
	}
	through := old[len(old)-1]
	if through == c.number {
		c.endFile()
	}
	// On a full disk the note fits only once the files have gone.
	noted := c.note(expired{through}) == nil
	for _, number := range old {
		if err := os.Remove(c.place.file(number)); err != nil {
			return err
		}
	}
	if noted {
		return nil
	}
	return c.note(expired{through})
}

// olderThan returns the leading files that were last written to before cutoff.
func (p place) olderThan(cutoff time.Time, numbers []int) []int {
	for i, number := range numbers {
		if info, err := os.Stat(p.file(number)); err != nil || !info.ModTime().Before(cutoff) {
			return numbers[:i]
		}
	}
	return numbers
}
