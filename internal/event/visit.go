package event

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

func (SessionEntered) Name() string { return "" }
func (SessionLeft) Name() string    { return "" }
