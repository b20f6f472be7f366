package docker

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
)

// DeadOwner returns the labels of a container whose program ran here and has ended.
func DeadOwner(t *testing.T) map[string]string {
	ended := exec.Command(os.Args[0], "-test.run=^$")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	return labels(owner{self().place, ended.Process.Pid, "earlier"})
}

// Neighbour returns the labels of a container whose program runs here still.
func Neighbour() map[string]string { return labels(owner{self().place, os.Getppid(), "other"}) }

func labels(o owner) map[string]string { return map[string]string{ownerLabel: o.String()} }

func TestLeftover(t *testing.T) {
	now, elsewhere := time.Now(), labels(owner{"another-host/", 1, "other"})
	for name, c := range map[string]struct {
		labels map[string]string
		state  string
		age    time.Duration
		want   bool
	}{
		"our own, lost track of":       {labels(self()), "created", 0, true},
		"an earlier holder of our pid": {labels(owner{self().place, os.Getpid(), "earlier"}), "paused", 0, true},
		"a neighbour's, starting":      {Neighbour(), "created", 0, false},
		"another host's, starting":     {elsewhere, "created", time.Second, false},
		"another host's, in long use":  {elsewhere, "running", 24 * time.Hour, false},
		"another host's, abandoned":    {elsewhere, "created", time.Hour, true},
		"a later version's":            {map[string]string{ownerLabel: "v2 new"}, "exited", time.Hour, false},
	} {
		if got := leftover(container.Summary{Labels: c.labels, State: c.state, Created: now.Add(-c.age).Unix()}, now); got != c.want {
			t.Errorf("%s: leftover is %v", name, got)
		}
	}
}
