package responses

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/object"
)

// faultf returns a 400 whose message begins with its parameter, so that within can say where that is.
func faultf(param, format string, args ...any) error {
	return chat.Invalid(param, "%s %s.", param, fmt.Sprintf(format, args...))
}

// within places a fault in one element of a list. Other errors, and nil, stay as they are.
func within(list string, position int, err error) error {
	fault, ok := errors.AsType[*chat.Error](err)
	if !ok || !strings.HasPrefix(fault.Message, fault.Param+" ") {
		return err
	}
	param := strings.TrimSuffix(fmt.Sprintf("%s[%d].%s", list, position, fault.Param), ".")
	return chat.Invalid(param, "%s%s", param, strings.TrimPrefix(fault.Message, fault.Param))
}

// A missing is an id that names nothing of the key's. In open mode it may be the vendor's.
type missing struct {
	id      string
	refusal *chat.Error
}

func (m *missing) Error() string { return m.refusal.Error() }

func (m *missing) Unwrap() error { return m.refusal }

// notFound words object.ErrNotFound for the client. Other errors, and nil, stay as they are.
func notFound(err error, what, id string) error {
	if !errors.Is(err, object.ErrNotFound) {
		return err
	}
	return &missing{id, &chat.Error{Status: http.StatusNotFound, Code: what + "_not_found",
		Message: fmt.Sprintf("This key has no %s %.100q; it may have expired or been deleted, or never have been stored.", what, id)}}
}

// asPrevious gives the error for a missing previous response the form that OpenAI's has.
func asPrevious(err error) error {
	if unknown, ok := errors.AsType[*missing](err); ok {
		unknown.refusal.Status, unknown.refusal.Code, unknown.refusal.Param = http.StatusBadRequest, "previous_response_not_found", "previous_response_id"
	}
	return err
}
