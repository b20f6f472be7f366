package workspace

import (
	"slices"
	"strconv"
	"time"
)

const (
	// newest checkpoints are always kept, quota permitting.
	newest = 50
	// maxCheckpoints also bounds those that turns point to, so that their list
	// stays small.
	maxCheckpoints = 500
)

// Cause says why a checkpoint was taken.
type Cause string

// The causes.
const (
	Start    Cause = "start"    // the workspace as the session found it
	Upload   Cause = "upload"   // the client sent files
	Round    Cause = "round"    // tools ran
	Rollback Cause = "rollback" // an earlier checkpoint was put back
	Idle     Cause = "idle"     // a background process wrote before its sandbox was put away
	Outside  Cause = "outside"  // someone else changed a mounted folder
	Repair   Cause = "repair"   // a new sandbox could not be given all of the checkpoint before
)

// A Checkpoint names one saved state of a workspace.
type Checkpoint struct {
	N        int    `json:"n"`
	At       int64  `json:"at"` // Unix milliseconds
	Cause    Cause  `json:"cause"`
	Changed  int    `json:"changed,omitempty"`
	Manifest string `json:"manifest,omitempty"` // "" is the empty workspace
	// Turn is the first turn that continues from here. Later ones do too, up to
	// the next checkpoint that has a Turn.
	Turn int `json:"turn,omitempty"`
	// Pinned says that a turn, or a link in its answer, points here.
	Pinned bool `json:"pinned,omitempty"`
}

// ID is the name by which clients and the model know the checkpoint.
func (c Checkpoint) ID() string { return "c" + strconv.Itoa(c.N) }

// Time is when the checkpoint was taken.
func (c Checkpoint) Time() time.Time { return time.UnixMilli(c.At).UTC() }

// A Timeline is a session's checkpoints, oldest first. It is a value: methods
// return a changed copy. It is stored inside the session's record, whose format
// version covers it.
type Timeline struct {
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`
	// Older is the origin of a blob with the checkpoints before these. Index,
	// Branch and Holds see those only after Archive.Unfold.
	Older string `json:"older,omitempty"`
	// Stored is at least the size of the contents and manifests that the checkpoints
	// refer to, with those that wait to be collected.
	Stored int64 `json:"stored,omitempty"`
}

// NewTimeline starts from an empty workspace. A mount's timeline is the zero
// one instead: it must not be possible to roll someone's folder back to nothing.
func NewTimeline(now time.Time) Timeline {
	return Timeline{Checkpoints: []Checkpoint{{At: now.UnixMilli(), Cause: Start}}}
}

// Current returns the newest checkpoint.
func (t Timeline) Current() Checkpoint {
	if len(t.Checkpoints) == 0 {
		return Checkpoint{}
	}
	return t.Checkpoints[len(t.Checkpoints)-1]
}

// Index finds a checkpoint by its ID, or returns -1.
func (t Timeline) Index(id string) int {
	return slices.IndexFunc(t.Checkpoints, func(c Checkpoint) bool { return c.ID() == id })
}

// Pin says that a turn, the newest so far, continues from the current checkpoint.
func (t Timeline) Pin(turn int) Timeline {
	if len(t.Checkpoints) == 0 || t.Current().Turn != 0 {
		return t
	}
	t.Checkpoints = slices.Clone(t.Checkpoints)
	current := &t.Checkpoints[len(t.Checkpoints)-1]
	current.Turn, current.Pinned = turn, true
	return t
}

// Branch returns the timeline of a fork from a turn: all up to the checkpoint
// that the turn continues from. If that one had to go, an older or else the
// oldest one stands in, and exact is false.
func (t Timeline) Branch(turn, ended int) (branch Timeline, exact bool) {
	if len(t.Checkpoints) == 0 {
		return t, true
	}
	last := 0
	for i, c := range t.Checkpoints {
		if c.N <= ended || c.Turn != 0 && c.Turn <= turn {
			last = i
			exact = c.N >= ended
		}
	}
	t.Checkpoints = slices.Clone(t.Checkpoints[:last+1])
	for i := range t.Checkpoints {
		t.Checkpoints[i].Turn, t.Checkpoints[i].Pinned = 0, false
	}
	return t, exact
}

// Holds reports whether t still has every checkpoint of other.
func (t Timeline) Holds(other Timeline) bool {
	return !slices.ContainsFunc(other.Checkpoints, func(c Checkpoint) bool { return t.Index(c.ID()) < 0 })
}

// Onto returns t, which has grown from an earlier state of base, with the pin
// that base's current checkpoint has been given since.
func (t Timeline) Onto(base Timeline) Timeline {
	if at := t.Index(base.Current().ID()); at >= 0 {
		t.Checkpoints = slices.Clone(t.Checkpoints)
		t.Checkpoints[at] = base.Current()
	}
	return t
}

func (t Timeline) add(c Checkpoint) Timeline {
	t.Checkpoints = append(slices.Clip(t.Checkpoints), c)
	return t.pruned()
}

// pruned drops the checkpoints that are neither recent nor pinned.
func (t Timeline) pruned() Timeline {
	kept := make([]Checkpoint, 0, len(t.Checkpoints))
	for i, c := range t.Checkpoints {
		if c.Pinned || len(t.Checkpoints)-i <= newest {
			kept = append(kept, c)
		}
	}
	t.Checkpoints = kept[max(0, len(kept)-maxCheckpoints):]
	return t
}
