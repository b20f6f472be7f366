package prices

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"time"

	"toolgate/budgets"
	"toolgate/internal/config"
	"toolgate/internal/disk"
	"toolgate/internal/store"
)

const (
	maxFeedSize  = 16 * config.MiB
	fetchTimeout = 30 * time.Second
	firstFetch   = 3 * time.Second      // how long a start waits for the feed
	retryAfter   = 10 * time.Minute     // a failed fetch, unless prices.refresh is sooner
	feedKeep     = 400 * 24 * time.Hour // the records of an address that is no longer used
)

// A fetchRecord is how the fetching of one address has gone, on any replica.
type fetchRecord struct {
	V     int       `json:"v"`
	At    time.Time `json:"at,omitzero"` // of the feed that is stored
	Tried time.Time `json:"tried"`
	Error string    `json:"error,omitempty"` // of the last try
}

// recordName is a hash, since an address may hold a secret. Replicas that
// differ in it, as during a change of settings, keep out of each other's way.
func recordName(address string) string {
	return fmt.Sprintf("prices/feed/%.8x", sha256.Sum256([]byte(address)))
}

func tableName(address string) string { return recordName(address) + "/table" }

func decodeRecord(stored []byte) (record fetchRecord, err error) {
	if stored != nil {
		err = store.Unmarshal("the record of the price feed", stored, format, &record)
	}
	return record, err
}

func (p *Prices) loadFeed(ctx context.Context, address string) (*budgets.Feed, error) {
	stored, err := p.store.Get(ctx, "", tableName(address))
	if err != nil || stored[0] == nil {
		return nil, err
	}
	feed := new(budgets.Feed)
	return feed, feed.UnmarshalText(stored[0])
}

// Update fetches the feed now, for all replicas. After an error the old prices go on.
func (p *Prices) Update(ctx context.Context) (*budgets.Feed, error) {
	address := p.current.Load().cfg.Prices.URL
	if address == "" {
		return nil, &config.Error{Place: "prices.url", Problem: "is not set, so there is nothing to fetch; name a feed in genai-prices' format"}
	}
	feed, fault := fetch(ctx, address)
	if fault != nil {
		fault = fmt.Errorf("the feed at prices.url was not taken, so the old prices go on: %w", fault)
	} else {
		text, _ := feed.MarshalText() // it is text already
		fault = p.store.Put(ctx, "", tableName(address), text, feedKeep)
	}
	err := store.Update(ctx, p.store, "", recordName(address), func(old []byte) ([]byte, time.Duration, error) {
		record, err := decodeRecord(old)
		if err != nil {
			return nil, 0, err
		}
		record.V, record.Tried = format, time.Now().UTC()
		if fault == nil {
			record.At, record.Error = record.Tried, ""
		} else {
			record.Error = fault.Error()
		}
		next, err := json.Marshal(record)
		return next, feedKeep, err
	})
	if err == nil {
		err = p.announce(ctx)
	}
	return feed, errors.Join(fault, err)
}

// keepFetching updates the feed at the start, at a reload, and whenever no replica has done so for too long.
func (p *Prices) keepFetching(ctx context.Context, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	began, done := make(chan struct{}), make(chan struct{})
	update := func() {
		if p.current.Load().cfg.Prices.URL == "" {
			return
		}
		feed, err := p.Update(ctx)
		if err != nil && ctx.Err() == nil {
			log.Warn("prices were not updated", "error", err)
		} else if err == nil && len(feed.Doubted) > 0 {
			log.Warn("the feed has implausible prices, which were left out", "models", feed.Doubted)
		}
	}
	go func() {
		defer close(done)
		update()
		close(began)
		for {
			select {
			case <-ctx.Done():
				return
			case <-p.reloaded:
				update()
			case <-time.After(min(p.current.Load().cfg.Prices.Refresh, time.Minute)):
				if p.current.Load().due(time.Now()) {
					update()
				}
			}
		}
	}()
	select {
	case <-began:
	case <-time.After(firstFetch):
	}
	return func() {
		cancel()
		<-done
	}
}

func (s *state) due(now time.Time) bool {
	wait := s.cfg.Prices.Refresh
	if s.fetched.Error != "" {
		wait = min(wait, retryAfter)
	}
	return now.Sub(s.fetched.Tried) >= wait
}

func fetch(ctx context.Context, address string) (*budgets.Feed, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	body, err := open(ctx, address)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := config.ReadAtMost(body, maxFeedSize)
	if err != nil {
		return nil, err
	}
	return budgets.ReadFeed(config.ToUTF8(data), time.Now())
}

func open(ctx context.Context, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("it is not a URL")
	}
	if request.URL.Scheme == "file" {
		return openFile(disk.PathOf(request.URL))
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		return nil, withAddress.Err
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("its server answered with the status %d", response.StatusCode)
	}
	return response.Body, nil
}

// openFile refuses what is not a plain file, since opening a pipe could wait for ever.
func openFile(path string) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return os.Open(path)
}
