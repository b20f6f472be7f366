package toolexec

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/tool"
	"toolgate/toolexec/internal/schema"
)

const (
	warnAtLaps     = 3
	warnAtFailures = 2
	stopAt         = 5
	longestCycle   = 4
)

// Guard looks at a finished round for signs that the model is stuck: the same
// call with the same result, the same call failing, or a short cycle of calls.
// A change to the workspace is progress, and starts the count anew. The warning says
// what was seen, and is "" if all is well. A model is never stopped unwarned.
func (x *Executor) Guard(calls []chat.Call, results []Result, workspaceChanged bool) (warning string, stop bool) {
	g := &x.guard
	if workspaceChanged {
		*g = guard{}
		return "", false
	}
	var worst sign
	for i, c := range calls {
		if !results[i].Done {
			continue
		}
		if seen := g.observe(c, results[i]); seen.count > worst.count {
			worst = seen
		}
	}
	if worst.count == 0 {
		return "", false
	}
	if g.warned && worst.count >= stopAt {
		return worst.text + ".", true
	}
	g.warned = true
	return worst.text + ". Repeating it will not help: try another way, or tell the user what is in the way.", false
}

type digest = [sha256.Size]byte

// guard remembers the calls since the last progress.
type guard struct {
	steps    []digest       // each a call with its result
	failures map[digest]int // by call, since it last succeeded
	warned   bool
}

// sign is evidence of a loop, and how often it has gone round.
type sign struct {
	count int
	text  string
}

func (g *guard) observe(c chat.Call, result Result) sign {
	call := sha256.Sum256([]byte(c.Name + "\x00" + schema.Canonical(c.Arguments)))
	g.steps = append(g.steps, sha256.Sum256(append(call[:], result.Text...)))
	if g.failures == nil {
		g.failures = map[digest]int{}
	}
	name := attribute(c.Name)
	g.failures[call]++
	if result.Outcome == string(tool.OK) {
		delete(g.failures, call)
	}
	if n := g.failures[call]; n >= warnAtFailures {
		return sign{n, fmt.Sprintf("The same call to %s has failed %d times", name, n)}
	}
	if n := g.laps(1); n >= warnAtLaps {
		return sign{n, fmt.Sprintf("The same call to %s has given the same result %d times", name, n)}
	}
	for length := 2; length <= longestCycle; length++ {
		if n := g.laps(length); n >= warnAtLaps {
			return sign{n, fmt.Sprintf("The same %d calls have given the same results %d times over", length, n)}
		}
	}
	return sign{}
}

// laps counts how many times in a row the last length steps have occurred.
func (g *guard) laps(length int) (n int) {
	for end := len(g.steps); end >= length && slices.Equal(g.steps[end-length:end], g.steps[len(g.steps)-length:]); end -= length {
		n++
	}
	return n
}
