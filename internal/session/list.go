package session

import (
	"context"
	"math"
	"strconv"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/store"
)

const (
	// recentIndex holds all sessions, by when they were last claimed.
	recentIndex = "sessions"
	maxPage     = 200
	// maxScan is how many sessions one page looks at, matching or not.
	maxScan = 5000
)

func member(uid, key string) string { return uid + "/" + key }

// A Query selects sessions. The zero Query is the first page of all.
type Query struct {
	Key    string
	Search string // in any letter case, part of an id, key, end user, model or title
	Live   bool   // only those that a request is working in
	After  string // a Page's Next
	Limit  int    // 50 if zero, at most 200
}

// A Page of sessions, most recently used first. It may be short, or even empty,
// and still have a Next.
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
	for scanned := 0; scanned < maxScan; scanned += maxPage {
		entries, err := s.opts.Store.Range(ctx, "", recentIndex, below, maxPage)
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
		if len(entries) < maxPage {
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
	found := map[string]*record{}
	for key, uids := range byKey {
		records, err := s.records(ctx, key, uids...)
		if err != nil {
			return nil, err
		}
		for i, r := range records {
			found[member(uids[i], key)] = r
		}
	}
	return found, nil
}

func (q Query) matches(s *Session) bool {
	text := strings.Join([]string{s.ID, s.UID, s.Key, s.User, s.Model, s.Title}, "\n")
	return (s.Live || !q.Live) && strings.Contains(strings.ToLower(text), strings.ToLower(q.Search))
}
