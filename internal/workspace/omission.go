package workspace

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"toolgate/sandbox"
)

// The reasons for leaving a path out that the proxy adds to the guest's.
const (
	NoRoom     sandbox.Reason = "full"
	lost       sandbox.Reason = "lost"
	unwritable sandbox.Reason = "unwritable"
)

var explanations = map[sandbox.Reason]string{
	sandbox.OverQuota:  "the workspace is over sessions.quota",
	sandbox.Crowded:    "the workspace has over 100,000 files and folders",
	sandbox.TooDeep:    "a path in there is longer than 4,095 bytes",
	sandbox.Ignored:    "git ignores it",
	sandbox.Busy:       "it was being written",
	sandbox.Special:    "a socket, a pipe or a device",
	sandbox.Unreadable: "it cannot be read",
	NoRoom:             "the storage, or this key's part of it, is full",
	lost:               "its saved copy is missing or damaged",
	unwritable:         "it does not fit in the workspace, or cannot be written",
}

// omissions are paths, by the reason why they are left out.
type omissions map[sandbox.Reason][]string

func (t Tree) omissions() omissions {
	o := omissions{}
	for name, e := range t {
		if e.Omitted != "" {
			o.add(e.Omitted, name)
		}
	}
	return o
}

func (o omissions) add(reason sandbox.Reason, paths ...string) {
	if len(paths) > 0 {
		o[reason] = append(o[reason], paths...)
	}
}

// sentence names the first few paths for each reason, or is empty if there are none.
func (o omissions) sentence(opening string) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(o)) {
		parts = append(parts, fmt.Sprintf("%s (%s)", list(slices.Sorted(slices.Values(o[reason])), 10), explanations[reason]))
	}
	if len(parts) == 0 {
		return ""
	}
	return opening + ": " + strings.Join(parts, "; ") + "."
}

// list quotes the paths that could be taken for more than a name.
func list(paths []string, shown int) string {
	var names []string
	for _, name := range paths[:min(shown, len(paths))] {
		if quoted := fmt.Sprintf("%.200q", name); quoted != `"`+name+`"` {
			name = quoted
		}
		names = append(names, name)
	}
	if len(paths) > shown {
		return strings.Join(names, ", ") + " and " + strconv.Itoa(len(paths)-shown) + " more"
	}
	return strings.Join(names, ", ")
}

// reasonFor says why the tree leaves out a path or a folder above it, or is empty.
func (t Tree) reasonFor(name string) sandbox.Reason {
	for ; name != "."; name = path.Dir(name) {
		if reason := t[name].Omitted; reason != "" {
			return reason
		}
	}
	return ""
}

// saved returns what a new sandbox can be given: of each file that was left
// out, the last version that was not.
func (t Tree) saved() Tree {
	changes := Tree{}
	for name, e := range t {
		if e.Kind == Unsaved {
			changes[name] = Entry{}
		} else if e.Omitted != "" {
			e.Omitted = ""
			changes[name] = e
		}
	}
	if len(changes) == 0 {
		return t
	}
	return t.with(changes).relinked()
}
