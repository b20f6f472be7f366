package event

import "time"

// SessionStart says that a request has claimed a session, before its first tool.
type SessionStart struct {
	Model      string `json:"model"`
	Resumed    bool   `json:"resumed,omitempty"`
	ForkedFrom string `json:"forked_from,omitempty"`
}

// SessionEnd says that the request has let go of it, and gives the session's totals.
type SessionEnd struct {
	Rounds    int     `json:"rounds"`
	ToolCalls int     `json:"tool_calls"`
	CostUSD   float64 `json:"cost_usd"`
	Stopped   string  `json:"stopped,omitempty"`
}

// SessionAbort says that the kill switch stopped a run.
type SessionAbort struct {
	Reason     string `json:"reason"`
	Checkpoint string `json:"checkpoint,omitempty"`
}

// SandboxAcquired says how long a session waited for a sandbox.
type SandboxAcquired struct {
	Source   string // warm, cold or restored
	Duration time.Duration
}

// Checkpoint says that a changed workspace was saved.
type Checkpoint struct {
	ID      string `json:"checkpoint"`
	Changed int    `json:"paths_changed"`
	Bytes   int64  `json:"bytes_stored"`
}

// Rollback says that a workspace was put back to a checkpoint.
type Rollback struct {
	To      string `json:"checkpoint"`
	Changed int    `json:"paths_changed"`
}

// SessionEntered says that a run works in the session of its scope. It comes
// before any claim for a session that exists, and again after the claim, which
// may have made or forked one.
type SessionEntered struct {
	Prompt     string  // the last that the user said
	CarriedUSD float64 // what the session's counters held before this run
}

// SessionLeft follows the last SessionEntered, before the answer's last byte.
type SessionLeft struct {
	UncountedUSD float64 // what the run cost, if it never claimed the session and so is not in its counters
	Unpriced     bool    // the cost of one of its calls is unknown
	Failure      string  // why there is no answer, as the client may know it
}

func (SessionStart) Name() string    { return "session_start" }
func (SessionEnd) Name() string      { return "session_end" }
func (SessionAbort) Name() string    { return "session_abort" }
func (SandboxAcquired) Name() string { return "" }
func (Checkpoint) Name() string      { return "checkpoint" }
func (Rollback) Name() string        { return "rollback" }
func (SessionEntered) Name() string  { return "" }
func (SessionLeft) Name() string     { return "" }
