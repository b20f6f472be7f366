package budgets

import (
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// tags say whose a call is beyond its key, as in "&team=data&team=acme&user=ann".
// They are text because they are part of the names under which sums are stored,
// and they hold no colon. The key's own team comes first.
type tags string

// The names of tags, which are also fields of a [Query].
const (
	tagTeam     = "team"
	tagUser     = "user"
	tagUpstream = "upstream"
	tagLabel    = "label."
)

// unpriced is the last tag of a call whose cost is not known, and counts as zero.
const unpriced = "&unpriced=1"

func (t tags) with(name, value string) tags {
	if value == "" {
		return t
	}
	return t + tags("&"+url.QueryEscape(name)+"="+url.QueryEscape(value))
}

func (t tags) all() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for pair := range strings.SplitSeq(string(t), "&") {
			if name, value, ok := strings.Cut(pair, "="); ok && !yield(unescape(name), unescape(value)) {
				return
			}
		}
	}
}

func unescape(text string) string {
	plain, _ := url.QueryUnescape(text) // with escaped it
	return plain
}

// get returns the first value of that name, or "".
func (t tags) get(wanted string) string {
	for name, value := range t.all() {
		if name == wanted {
			return value
		}
	}
	return ""
}

func (t tags) has(wantedName, wantedValue string) bool {
	for name, value := range t.all() {
		if name == wantedName && value == wantedValue {
			return true
		}
	}
	return false
}

func (t tags) labels() map[string]string {
	var labels map[string]string
	for name, value := range t.all() {
		if name, ok := strings.CutPrefix(name, tagLabel); ok {
			if labels == nil {
				labels = map[string]string{}
			}
			labels[name] = value
		}
	}
	return labels
}

func (t tags) unpriced() bool { return strings.HasSuffix(string(t), unpriced) }

// anonymous keeps only what does not say whose a call is.
func (t tags) anonymous() tags {
	if t.unpriced() {
		return unpriced
	}
	return ""
}

// tagsOfTally takes the stored name of a tally, which is its id, if any, and then its tags.
func tagsOfTally(name string) tags {
	id, _, _ := strings.Cut(name, "&")
	return tags(name[len(id):])
}

// An attribution is what a key's lease knows for the report and for its call's row.
type attribution struct {
	Tags    tags   `json:"tags,omitempty"`
	At      int64  `json:"at,omitempty"` // Unix microseconds; zero if the call gets no row
	Request string `json:"req,omitempty"`
}

func (r *Request) attribution(call Call, now time.Time) (o attribution) {
	for _, team := range r.account.Teams {
		o.Tags = o.Tags.with(tagTeam, team.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.account.Labels)) {
		o.Tags = o.Tags.with(tagLabel+name, r.account.Labels[name])
	}
	o.Tags = o.Tags.with(tagUser, r.account.User).with(tagUpstream, r.Upstream)
	if !call.priced() {
		o.Tags += unpriced
	}
	if r.ledger.archive != nil {
		o.At, o.Request = now.UnixMicro(), r.ID
	}
	return o
}
