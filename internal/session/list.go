package session

import (
	"context"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/store"
)

const (
	// recentIndex holds all sessions, by when they were last claimed.
	recentIndex = "sessions"
	maxPage     = 200
	// searchTime is how long one page may look for sessions that match.
	searchTime = 20 * time.Second
)

func member(uid, key string) string { return uid + "/" + key }

// A Query selects sessions. The zero Query is the first page of all.
type Query struct {
	Key    string
	Search string // words in any order and letter case, each part of an id, key, end user, model or title
	After  string // a Page's Next
	Limit  int    // 50 if zero, at most 200
}

// A Page of sessions, most recently used first. Only a search that has run out
// of time is short and still has a Next.
type Page struct {
	Data []*Session `json:"data"`
	Next string     `json:"next,omitempty"`
}

// List is for operators: it sees every key.
func (s *Sessions) List(ctx context.Context, q Query) (Page, error) {
	page, below := Page{Data: []*Session{}}, int64(math.MaxInt64)
	if q.After != "" {
		var err error
		if below, err = strconv.ParseInt(q.After, 10, 64); err != nil {
			return page, chat.Invalid("after", `after must be the "next" of an earlier page`)
		}
	}
	if q.Limit <= 0 {
		q.Limit = 50
	}
	for batch, began := maxPage, time.Now(); time.Since(began) < searchTime; batch = 5 * maxPage {
		entries, err := s.opts.Store.Range(ctx, "", recentIndex, below, batch)
		if err != nil {
			return page, err
		}
		records, err := s.listed(ctx, entries, q.Key)
		if err != nil {
			return page, err
		}
		for _, e := range entries {
			// The cursor is a score, so sessions that share one stay on one page.
			if len(page.Data) >= min(q.Limit, maxPage) && e.Score != below {
				page.Next = strconv.FormatInt(below, 10)
				return page, nil
			}
			below = e.Score
			if r := records[e.Member]; r != nil && q.matches(s.session(r)) {
				page.Data = append(page.Data, s.session(r))
			}
		}
		if len(entries) < batch {
			return page, nil
		}
	}
	page.Next = strconv.FormatInt(below, 10)
	return page, nil
}

// listed reads the records of index entries, with one round trip for each key.
func (s *Sessions) listed(ctx context.Context, entries []store.Entry, onlyKey string) (map[string]*record, error) {
	byKey := map[string][]string{}
	for _, e := range entries {
		if uid, key, _ := strings.Cut(e.Member, "/"); onlyKey == "" || key == onlyKey {
			byKey[key] = append(byKey[key], uid)
		}
	}
	var mu sync.Mutex
	found := map[string]*record{}
	var reads errgroup.Group
	reads.SetLimit(parallelBlobs)
	for key, uids := range byKey {
		reads.Go(func() error {
			records, err := s.records(ctx, key, uids...)
			mu.Lock()
			defer mu.Unlock()
			for i, r := range records {
				found[member(uids[i], key)] = r
			}
			return err
		})
	}
	return found, reads.Wait()
}

func (q Query) matches(s *Session) bool {
	text := strings.ToLower(strings.Join([]string{s.ID, s.UID, s.Key, s.User, s.UserName, s.Model, s.Title}, "\n"))
	for word := range strings.FieldsSeq(strings.ToLower(q.Search)) {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}
