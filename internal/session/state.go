package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/history"
	"toolgate/internal/workspace"
)

// mergeAt is how many turns one blob gathers, so that a long history takes few reads.
const mergeAt = 16

// state is all that is needed to continue from a turn. Its blob holds what the
// turn added, and names earlier blobs of the same session for the rest, as far
// back as history_tokens lets be sent. A fork's first holds everything.
type state struct {
	V          int               `json:"v"`
	Turns      []history.Turn    `json:"turns"`             // oldest first
	Earlier    []segment         `json:"earlier,omitempty"` // the blobs with the turns before those
	Window     int               `json:"window,omitempty"`  // how many of all those turns count
	Number     int               `json:"number"`
	Checkpoint int               `json:"checkpoint"`
	Sandbox    string            `json:"sandbox,omitempty"`
	Totals     Totals            `json:"totals"`
	Outside    bool              `json:"outside,omitempty"`
	Notes      map[string]string `json:"notes,omitempty"`
	NotesIn    string            `json:"notes_in,omitempty"` // the turn whose blob has them, if they have not changed
	Uploads    map[string]bool   `json:"uploads,omitempty"`  // by upload.id, those that have landed

	session string  // where it was read, if all of it was there
	own     segment // its own blob
	lost    bool    // some of it is missing or damaged
}

// A segment is a turn's blob, with the number of turns in it.
type segment struct {
	ID    string `json:"id"`
	Turns int    `json:"n"`
}

// loadState reads a turn's state with all its turns and notes, in two rounds of reads.
func (s *Sessions) loadState(ctx context.Context, r *record, turn string) (state, error) {
	found, err := s.readStates(ctx, r, turn)
	if err != nil || found[0].lost {
		return state{Totals: r.Totals, Outside: r.Outside, lost: true}, err
	}
	st := found[0]
	st.session, st.own = r.UID, segment{turn, len(st.Turns)}
	var ids []string
	for _, earlier := range st.Earlier {
		ids = append(ids, earlier.ID)
	}
	if st.NotesIn != "" {
		ids = append(ids, st.NotesIn)
	}
	if found, err = s.readStates(ctx, r, ids...); err != nil {
		return st, err
	}
	var turns []history.Turn
	for i, part := range found {
		if i < len(st.Earlier) {
			turns = append(turns, part.Turns...)
		} else {
			st.Notes = part.Notes
		}
		if part.lost {
			st.session, st.lost = "", true
		}
	}
	st.Turns = append(turns[len(turns)-min(max(st.Window-len(st.Turns), 0), len(turns)):], st.Turns...)
	return st, nil
}

// readStates reads turns' blobs as they are stored.
func (s *Sessions) readStates(ctx context.Context, r *record, turns ...string) ([]state, error) {
	found := make([]state, len(turns))
	var reads errgroup.Group
	reads.SetLimit(parallelBlobs)
	for i, turn := range turns {
		reads.Go(func() error {
			err := s.getBlob(ctx, r.blobName("turns", turn), &found[i])
			if errors.Is(err, workspace.ErrLost) {
				found[i], err = state{lost: true}, nil
			}
			return err
		})
	}
	return found, reads.Wait()
}

// delta returns what the session uid must store of st, whose last turn follows parent.
func (st state) delta(parent state, uid string) state {
	st.Earlier, st.Window, st.NotesIn = nil, 0, ""
	if parent.session != uid {
		return st
	}
	if len(st.Notes) > 0 && maps.Equal(st.Notes, parent.Notes) {
		st.Notes, st.NotesIn = nil, cmp.Or(parent.NotesIn, parent.own.ID)
	}
	segments, own := append(slices.Clip(parent.Earlier), parent.own), 1
	if first := len(segments) + 1 - mergeAt; first >= 0 && !slices.ContainsFunc(segments[first:], func(s segment) bool { return s.Turns > 1 }) {
		segments, own = segments[:first], min(mergeAt, len(st.Turns))
	}
	from := len(segments)
	for missing := len(st.Turns) - own; missing > 0 && from > 0; missing -= segments[from].Turns {
		from--
	}
	st.Earlier, st.Window, st.Turns = segments[from:], len(st.Turns), st.Turns[len(st.Turns)-own:]
	return st
}

// A pointer is the record under a fingerprint.
type pointer struct {
	V int `json:"v"`
	history.Ref
}

func pointerName(fingerprint string) string { return "turn/" + fingerprint }

func approvalName(code string) string { return "approval/" + digest(code)[:32] }
