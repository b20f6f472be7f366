package front

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/chat"
	"toolgate/internal/run"
	"toolgate/internal/upstream"
)

// maxNameBytes bounds the name of a model or of an end user, and an idempotency key.
const maxNameBytes = 256

// Caller is who pays for the exchange's upstream calls.
func (x *Exchange) Caller() run.Caller {
	return run.Caller{
		Key: x.Key, User: x.Scope.User, RequestID: x.Scope.Request,
		Upstream: upstream.Caller{KeyName: x.Key.Name, CallerToken: x.CallerToken, Header: x.Request().Header},
		Router:   x.Settings.Router,
	}
}

// IdentifyUser sets the end user: the one that the body names, else a header's.
func (x *Exchange) IdentifyUser(fromBody string) error {
	user := cmp.Or(x.trustedUser(), fromBody)
	if user == "" {
		user = x.firstHeader(x.Settings.Sessions.UserHeaders)
	}
	if len(user) > maxNameBytes || !utf8.ValidString(user) || strings.ContainsFunc(user, unicode.IsControl) {
		return chat.Invalid("user", "an end user's name is text of at most %d bytes, without control characters", maxNameBytes)
	}
	x.Scope.User = user
	return nil
}

// CheckModel refuses a model that the key may not use, or that nobody serves.
func (x *Exchange) CheckModel(model string) error {
	if len(model) > maxNameBytes {
		return chat.Invalid("model", "a model's name has at most %d bytes", maxNameBytes)
	}
	x.Summary.Model = model
	if !x.Key.Profile.AllowsModel(model) {
		return &chat.Error{
			Status: http.StatusForbidden, Code: "model_not_allowed", Param: "model",
			Message: fmt.Sprintf("this key may not use the model %.100q; GET /v1/models lists those that it may", model),
		}
	}
	if _, served := x.Settings.Router.Route(model); !served {
		return chat.NoSuchModel(model)
	}
	return nil
}

// Screen refuses the fields of a request that would get round the key's budgets or its list of models.
func (x *Exchange) Screen(field func(name string) []byte) error {
	return budgets.Screen(field, account.Of(x.Key, x.Scope.User).AllLimits(), !slices.Contains(x.Key.Profile.Models, "*"))
}
