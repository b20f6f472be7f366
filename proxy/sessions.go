package proxy

import (
	"encoding/json"
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/run"
	"toolgate/internal/session"
)

// inSession runs a handler on the session in the request's path, if that is the caller's own.
func (s *Server) inSession(h func(*front.Exchange, *session.Session) error) front.Handler {
	return func(x *front.Exchange) error {
		if err := x.IdentifyUser(""); err != nil {
			return err
		}
		own, err := s.opts.Sessions.Find(x.Ctx(), x.Key.Name, x.Scope.User, x.PathParam("id"))
		if err != nil {
			return err
		}
		x.Scope.Session = own.UID
		return h(x, own)
	}
}

func (s *Server) getSession(x *front.Exchange, own *session.Session) error {
	transcript, err := own.Transcript(x.Ctx())
	if err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, transcript)
}

func (s *Server) deleteSession(x *front.Exchange, own *session.Session) error {
	if own.Live {
		if err := s.opts.Control.Abort(s.opts.Sessions.Urgent(x.Ctx()), own.Key, own.UID); err != nil {
			return err
		}
	}
	if err := own.Delete(x.Ctx()); err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, map[string]any{"id": own.ID, "deleted": true})
}

func (s *Server) rollBack(x *front.Exchange, own *session.Session) error {
	body, err := x.ReadBody()
	if err != nil {
		return err
	}
	var wanted struct {
		Checkpoint string `json:"checkpoint"`
	}
	if len(body) > 0 && json.Unmarshal(body, &wanted) != nil {
		return chat.Invalid("checkpoint", `the body must be {"checkpoint": "ID"}, or empty to undo the last change`)
	}
	rewind, err := own.Rollback(x.Ctx(), x.Caller().ForSession(), wanted.Checkpoint)
	if err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, rewind)
}

func (s *Server) abort(x *front.Exchange, own *session.Session) error {
	if err := run.AbortSession(s.opts.Sessions.Urgent(x.Ctx()), s.opts.Control, s.opts.Store, own); err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, map[string]any{"id": own.ID, "aborted": true, "checkpoint": own.StartCheckpoint})
}

// abortRun serves POST /v1/runs/{id}/abort.
func (s *Server) abortRun(x *front.Exchange) error {
	aborted, err := s.runner.Abort(s.opts.Sessions.Urgent(x.Ctx()), x.Key.Name, x.PathParam("id"))
	if err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, aborted)
}
