package admin

import (
	"github.com/labstack/echo/v4"

	"toolgate/internal/event"
)

// record writes an admin_action. Handlers that reveal what people or models
// wrote call it first, and stop if it fails.
func (s server) record(c echo.Context, action, target string, scope event.Scope) error {
	if err := s.emit(c, scope, event.AdminAction{Action: action, Target: target}); err != nil {
		return unrecorded(err)
	}
	return nil
}

// recordDone writes an admin_action for a change that was made. A change does
// not wait for the audit trail: a full disk must not disarm the kill switch.
func (s server) recordDone(c echo.Context, action, target string, scope event.Scope) {
	s.recordChange(c, scope, event.AdminAction{Action: action, Target: target})
}

// recordChange is recordDone for an action with a detail.
func (s server) recordChange(c echo.Context, scope event.Scope, e event.AdminAction) {
	if err := s.emit(c, scope, e); err != nil {
		s.Log.Error("an admin action is missing from the audit trail", "action", e.Action, "target", e.Target, "actor", actorOf(c).Name, "error", err)
	}
}

func (s server) emit(c echo.Context, scope event.Scope, e event.AdminAction) error {
	e.Actor, e.Role, e.Remote = actorOf(c).Name, actorOf(c).Role, c.Request().RemoteAddr
	return s.Events.Emit(c.Request().Context(), scope, e)
}
