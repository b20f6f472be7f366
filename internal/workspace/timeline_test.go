package workspace

import (
	"testing"
	"time"
)

func TestTheNewestFiftyAndThosePinnedAreKept(t *testing.T) {
	timeline := NewTimeline(time.Now())
	for n := 1; n <= 80; n++ {
		if timeline = timeline.add(Checkpoint{N: n}); n == 5 {
			timeline = timeline.Pin(1)
		}
	}
	if all := timeline.Checkpoints; len(all) != 51 || all[0].N != 5 || all[1].N != 31 {
		t.Errorf("kept %s", ids(timeline))
	}
	for n := 81; n < 700; n++ {
		timeline = timeline.add(Checkpoint{N: n}).Pin(n)
	}
	if len(timeline.Checkpoints) != maxCheckpoints {
		t.Errorf("kept %d", len(timeline.Checkpoints))
	}
}

func TestBranchEndsWhereItsTurnContinuesFrom(t *testing.T) {
	// Turns 1 and 2 ended at c2, an upload (c3) followed, and turn 4's c6 is gone.
	timeline := Timeline{Checkpoints: []Checkpoint{{N: 1}, {N: 2, Turn: 1}, {N: 3, Turn: 2}, {N: 4}, {N: 5, Turn: 3}, {N: 7, Turn: 5}}}
	for _, c := range []struct {
		turn, ended int
		want        string
		exact       bool
	}{
		{1, 2, "c1 c2", true},
		{2, 2, "c1 c2 c3", true},
		{3, 5, "c1 c2 c3 c4 c5", true},
		{4, 6, "c1 c2 c3 c4 c5", false},
	} {
		if branch, exact := timeline.Branch(c.turn, c.ended); ids(branch) != c.want || exact != c.exact {
			t.Errorf("turn %d: got %s, %t; want %s, %t", c.turn, ids(branch), exact, c.want, c.exact)
		}
	}
}
