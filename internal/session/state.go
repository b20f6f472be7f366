package session

import "toolgate/internal/history"

// state is all that is needed to continue from a turn, in one blob. It repeats
// as much of the earlier turns as history_tokens lets be sent, so that it takes
// one read however long the conversation is, and never mixes two histories.
type state struct {
	V          int               `json:"v"`
	Turns      []history.Turn    `json:"turns"` // oldest first
	Number     int               `json:"number"`
	Checkpoint int               `json:"checkpoint"`
	Sandbox    string            `json:"sandbox,omitempty"`
	Totals     Totals            `json:"totals"`
	Outside    bool              `json:"outside,omitempty"`
	Notes      map[string]string `json:"notes,omitempty"`
	Uploads    map[string]bool   `json:"uploads,omitempty"` // by upload.id, those that have landed
	// Fingerprints are those of all this session's turns, for Delete.
	Fingerprints []string `json:"fingerprints,omitempty"`
}

// A pointer is the record under a fingerprint.
type pointer struct {
	V int `json:"v"`
	history.Ref
}

func pointerName(fingerprint string) string { return "turn/" + fingerprint }

func approvalName(code string) string { return "approval/" + digest(code)[:32] }
