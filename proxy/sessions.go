package proxy

import (
	"encoding/json"
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/session"
)

func (x *exchange) sessionCaller() session.Caller {
	profile := x.key.Profile
	return session.Caller{
		Key:       x.key.Name,
		User:      x.scope.User,
		Request:   x.scope.Request,
		Workspace: profile.Workspace,
		Share:     profile.Limits.Sandboxes,
	}
}

// inSession runs a handler on the session in the request's path, if that is the caller's own.
func (s *Server) inSession(h func(*exchange, *session.Session) error) handler {
	return func(x *exchange) error {
		if err := x.identifyUser(""); err != nil {
			return err
		}
		own, err := s.opts.Sessions.Find(x.ctx(), x.key.Name, x.scope.User, x.pathParam("id"))
		if err != nil {
			return err
		}
		x.scope.Session = own.UID
		return h(x, own)
	}
}

func (s *Server) getSession(x *exchange, own *session.Session) error {
	transcript, err := own.Transcript(x.ctx())
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, transcript)
}

func (s *Server) deleteSession(x *exchange, own *session.Session) error {
	if own.Live {
		if err := s.opts.Control.Abort(x.ctx(), own.Key, own.UID); err != nil {
			return err
		}
	}
	if err := own.Delete(x.ctx()); err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, map[string]any{"id": own.ID, "deleted": true})
}

func (s *Server) rollBack(x *exchange, own *session.Session) error {
	body, err := s.readBody(x)
	if err != nil {
		return err
	}
	var wanted struct {
		Checkpoint string `json:"checkpoint"`
	}
	if len(body) > 0 && json.Unmarshal(body, &wanted) != nil {
		return chat.Invalid("checkpoint", `the body must be {"checkpoint": "ID"}, or empty to undo the last change`)
	}
	rewind, err := own.Rollback(x.ctx(), x.sessionCaller(), wanted.Checkpoint)
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, rewind)
}

func (s *Server) abort(x *exchange, own *session.Session) error {
	if err := s.opts.Control.Abort(x.ctx(), own.Key, own.UID); err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, map[string]any{"id": own.ID, "aborted": true, "checkpoint": own.StartCheckpoint})
}
