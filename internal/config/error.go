package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Error is a fault in the settings, which only the operator can mend.
type Error struct {
	Place   string // the setting, as in keys[2].budgets[0].per, or a file
	Problem string // completes a sentence that Place begins
}

func (e *Error) Error() string { return strings.TrimSpace(e.Place + " " + e.Problem) }

func fault(place, format string, args ...any) error {
	return &Error{place, fmt.Sprintf(format, args...)}
}

func join(place, name string) string {
	if place == "" {
		return name
	}
	return place + "." + name
}

func item(place string, i int) string { return place + "[" + strconv.Itoa(i) + "]" }

// either words a choice: "a, b or c".
func either(names []string) string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return strings.Join(names, "")
}

// nearest returns the known name that is fewest edits away from name.
func nearest(name string, known []string) string {
	name = strings.ToLower(name[:min(len(name), 64)])
	return slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) })
}

// distance counts insertions and deletions, so that a name is near to one that
// it abbreviates: "url" to "base_url" rather than to "api".
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			longest := max(common[j], common[j+1])
			if a[i] == b[j] {
				longest = diagonal + 1
			}
			diagonal, common[j+1] = common[j+1], longest
		}
	}
	return 3*(len(a)-common[len(b)]) + len(b) - common[len(b)]
}
