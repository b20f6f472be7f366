package responses

import (
	"errors"
	"fmt"
	"strings"

	"toolgate/internal/chat"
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
