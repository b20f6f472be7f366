// Package audit keeps the audit trail: one line of JSON for each event, each
// holding the SHA-256 of the line before it.
//
// Every process that shares the folder holds a chain of its own, so that none
// waits for another. A chain is a run of numbered files, and a restarted
// process carries on a chain that is free.
package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/retry"
	"toolgate/internal/secret"
)

// A Log is an event.Sink that writes the trail. Each record is handed to the
// operating system before Emit returns, so it outlives a killed process.
type Log struct {
	dir      string
	settings config.Audit
	encoder  encoder
	stop     func() // ends the hourly expiry

	mu    sync.Mutex
	chain *chain // nil once closed
	lost  int    // records that could not be written since the last one that was
}

var errClosed = errors.New("the audit trail is closed")

// Open takes a free chain in dir, which is the trail's own folder, and expires
// old files from then on.
func Open(dir string, settings config.Audit, masker *secret.Masker) (*Log, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("opening the audit trail: %w; set data_dir to a writable folder", err)
	}
	chain, err := lockFreeChain(dir, int64(settings.MaxFileSize))
	if err != nil {
		return nil, fmt.Errorf("opening the audit trail: %w", err)
	}
	l := &Log{dir: dir, settings: settings, encoder: encoder{masker, settings.Content}, stop: func() {}, chain: chain}
	if settings.Retention > 0 {
		l.expire()
		l.stop = retry.Every(time.Hour, func(context.Context) { l.expire() })
	}
	return l, nil
}

// Emit appends the event, if it is one that is audited. After an error, such as
// a full disk, the trail is whole and the next Emit tries again.
func (l *Log) Emit(_ context.Context, scope event.Scope, e event.Event) error {
	if e.Name() == "" {
		return nil
	}
	record := newRecord()
	defer record.release()
	if err := l.encoder.encode(record, scope, e); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chain == nil {
		return errClosed
	}
	err := l.noteGap()
	if err == nil {
		err = l.chain.append(record)
	}
	if err != nil {
		l.lost++
		return fmt.Errorf("writing the audit trail: %w; free some space in data_dir", err)
	}
	return nil
}

// gap says that records are missing because they could not be written.
type gap struct {
	Lost int `json:"records_lost"`
}

func (gap) Name() string { return "audit_gap" }

func (l *Log) noteGap() error {
	if l.lost == 0 {
		return nil
	}
	if err := l.chain.note(gap{l.lost}); err != nil {
		return err
	}
	l.lost = 0
	return nil
}

// Close frees the chain for the next process.
func (l *Log) Close() error {
	l.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.chain == nil {
		return nil
	}
	err := errors.Join(l.noteGap(), l.chain.close())
	l.chain = nil
	return err
}
