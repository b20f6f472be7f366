package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const maxFaults = 10

// faults are sentences that each name a field and what is wrong with it.
type faults []string

func (f *faults) add(path []string, format string, args ...any) {
	subject := "the arguments object"
	if len(path) > 0 {
		subject = fmt.Sprintf("%q", excerpt(strings.Join(path, ".")))
	}
	*f = append(*f, subject+" "+fmt.Sprintf(format, args...))
}

// explain words the leaves of the validator's tree of errors.
func (f *faults) explain(e *jsonschema.ValidationError) {
	for _, cause := range e.Causes {
		f.explain(cause)
	}
	if len(e.Causes) > 0 {
		return
	}
	path := slices.Clip(e.InstanceLocation)
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range k.Missing {
			f.add(append(path, name), "is required")
		}
	case *kind.Type:
		f.add(path, "must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Enum:
		f.add(path, "must be one of %s", encode(k.Want))
	case *kind.Minimum:
		least, _ := k.Want.Float64()
		f.add(path, "must be at least %v", least)
	case *kind.Maximum:
		most, _ := k.Want.Float64()
		f.add(path, "must be at most %v", most)
	default:
		f.add(path, "fails its schema: %s", excerpt(k.LocalizedString(message.NewPrinter(language.English))))
	}
}

// err is the same for the same faults, in whatever order they were found.
func (f faults) err() error {
	list := slices.Compact(slices.Sorted(slices.Values(f)))
	if extra := len(list) - maxFaults; extra > 0 {
		list = append(list[:maxFaults], fmt.Sprintf("and %d more", extra))
	}
	return errors.New(strings.Join(list, "\n"))
}
