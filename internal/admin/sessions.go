package admin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"toolgate/internal/activity"
	"toolgate/internal/chat"
	"toolgate/internal/event"
	"toolgate/internal/run"
	"toolgate/internal/session"
)

// liveSearchTime is how long one page may look for live sessions.
const liveSearchTime = 20 * time.Second

func (s server) listSessions(c echo.Context) error {
	size, err := pageSize(c)
	if err != nil {
		return err
	}
	find := s.findSessions
	if c.QueryParam("live") == "true" {
		find = s.findLive
	}
	found, err := find(c.Request().Context(), session.Query{Key: c.QueryParam("key"), Search: c.QueryParam("search"), After: c.QueryParam("after"), Limit: size})
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, found)
}

func (s server) findSessions(ctx context.Context, query session.Query) (page[summary], error) {
	found, err := s.Sessions.List(ctx, query)
	if err != nil {
		return page[summary]{}, err
	}
	summaries, err := s.summarize(ctx, found.Data...)
	return page[summary]{summaries, found.Next}, err
}

// findLive sifts summaries, since only they know of a request that waits for the model.
func (s server) findLive(ctx context.Context, query session.Query) (page[summary], error) {
	live, size := page[summary]{Data: []summary{}}, query.Limit
	query.Limit = defaultPageSize // which the list finds within its first batch
	for began := time.Now(); ; {
		found, err := s.findSessions(ctx, query)
		if err != nil {
			return live, err
		}
		more := slices.DeleteFunc(found.Data, func(one summary) bool { return !one.Live })
		if room := size - len(live.Data); len(more) > room && query.Limit > room {
			query.Limit = room // and read those again: only the list can say where a page ends
			continue
		}
		live.Data, live.Next, query.After = append(live.Data, more...), found.Next, found.Next
		if live.Next == "" || len(live.Data) >= size || time.Since(began) > liveSearchTime {
			return live, nil
		}
	}
}

// withSession finds the session in the path: by its uid, or by the id that its
// client knows, with ?key= and ?user= where that alone is ambiguous.
func (s server) withSession(next func(echo.Context, *session.Session) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		ctx, id := c.Request().Context(), param(c, "id")
		found, err := s.Sessions.Locate(ctx, id)
		if key := c.QueryParam("key"); errors.Is(err, session.ErrNotFound) && key != "" {
			found, err = s.Sessions.Find(ctx, key, c.QueryParam("user"), id)
		} else if errors.Is(err, session.ErrNotFound) {
			found, err = s.findNamed(ctx, id)
		}
		if err != nil {
			return err
		}
		return next(c, found)
	}
}

func (s server) findNamed(ctx context.Context, name string) (*session.Session, error) {
	var named []*session.Session
	for query := (session.Query{Search: name}); ; {
		found, err := s.Sessions.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, candidate := range found.Data {
			if candidate.ID == name {
				named = append(named, candidate)
			}
		}
		switch query.After = found.Next; {
		case len(named) > 1:
			return nil, chat.Invalid("key", "several sessions have that name; add ?key= and ?user=, or use a uid from the list")
		case found.Next == "" && len(named) == 1:
			return named[0], nil
		case found.Next == "":
			return nil, session.ErrNotFound
		}
	}
}

func scopeOf(sess *session.Session) event.Scope {
	return event.Scope{Key: sess.Key, User: sess.User, Session: sess.UID}
}

func (s server) getSummary(c echo.Context, sess *session.Session) error {
	summaries, err := s.summarize(c.Request().Context(), sess)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, summaries[0])
}

func (s server) getTranscript(c echo.Context, sess *session.Session) error {
	if err := s.record(c, "read_transcript", sess.UID, scopeOf(sess)); err != nil {
		return err
	}
	summaries, err := s.summarize(c.Request().Context(), sess)
	if err != nil {
		return err
	}
	transcript, err := sess.Transcript(c.Request().Context())
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, struct {
		*session.Transcript
		activityNote
		Pending *activity.Pending `json:"pending,omitempty"`
	}{transcript, summaries[0].activityNote, summaries[0].pending})
}

func (s server) abort(c echo.Context, sess *session.Session) error {
	_, _ = s.summarize(c.Request().Context(), sess) // only for the answer, so it must not keep the order from going out
	if err := run.AbortSession(c.Request().Context(), s.Control, s.Records, sess); err != nil {
		return err
	}
	s.recordDone(c, "abort", sess.UID, scopeOf(sess))
	return c.JSON(http.StatusOK, echo.Map{"id": sess.ID, "aborted": sess.Live, "checkpoint": sess.StartCheckpoint})
}

func (s server) rollBack(c echo.Context, sess *session.Session) error {
	var body struct {
		Checkpoint string `json:"checkpoint"`
	}
	if err := readJSON(c, &body); err != nil {
		return err
	}
	caller := session.Caller{Key: sess.Key, User: sess.User}
	if key, err := s.knownKey(c, sess.Key); err == nil { // a revoked key's disposable workspace can be rolled back too
		caller.Workspace, caller.Share = key.Profile.Workspace, key.Profile.Limits.Sandboxes
	}
	rewind, err := sess.Rollback(c.Request().Context(), caller, body.Checkpoint)
	if err != nil {
		return err
	}
	s.recordDone(c, "rollback", sess.UID, scopeOf(sess))
	return c.JSON(http.StatusOK, rewind)
}
