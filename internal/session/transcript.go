package session

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/workspace"
)

const (
	// A transcript shows the latest steps, up to these limits.
	maxSteps          = 5000
	maxTranscriptSize = 32 << 20
	// parallelBlobs is how many blobs one request reads or deletes at a time.
	parallelBlobs = 16
)

// A Step is one entry of a transcript: a round, or the end of a turn.
type Step struct {
	At      time.Time `json:"at"`
	Request string    `json:"request,omitempty"`
	Run     string    `json:"run,omitempty"`
	// Prompt is what the client said since the step before. In a session's first
	// step it is the whole history, with what a fork inherited.
	Prompt []chat.Message `json:"prompt,omitempty"`
	history.Round
	// Checkpoint is set if the step changed files; see Session.Diff.
	Checkpoint string        `json:"checkpoint,omitempty"`
	Answer     *chat.Message `json:"answer,omitempty"`
}

type entry struct {
	V int `json:"v"`
	Step
	Notes map[string]string `json:"notes,omitempty"` // all the model's, if the step changed any
}

// A Transcript is the whole of a session, ready to be sent as JSON.
type Transcript struct {
	*Session
	Messages    []chat.Message `json:"messages"` // visible and hidden, in order
	Steps       []Step         `json:"steps"`    // the same, round by round, with verdicts and costs
	Checkpoints []Checkpoint   `json:"checkpoints"`
	Omitted     int            `json:"steps_omitted,omitempty"`
}

// Transcript reads all that was said and done, also in turns that never finished.
func (s *Session) Transcript(ctx context.Context) (*Transcript, error) {
	entries, err := s.s.latestEntries(ctx, s.rec, maxSteps, maxTranscriptSize)
	if err != nil {
		return nil, err
	}
	checkpoints, err := s.Checkpoints(ctx)
	if err != nil {
		return nil, err
	}
	t := &Transcript{Session: s, Messages: []chat.Message{}, Steps: []Step{}, Checkpoints: checkpoints, Omitted: s.rec.Entries - len(entries)}
	for _, e := range entries {
		if e.V == 0 {
			continue
		}
		for i, m := range e.Messages {
			e.Messages[i] = m.WithoutNative()
			if (history.Item{Message: m, Hidden: true}).Pictures() != nil {
				e.Messages[i] = m.WithText(m.Text())
			}
		}
		t.Steps = append(t.Steps, e.Step)
		t.Messages = append(append(t.Messages, e.Prompt...), e.Messages...)
		if e.Answer != nil {
			t.Messages = append(t.Messages, *e.Answer)
		}
	}
	return t, nil
}

// latestEntries reads up to count of them, or until it has about maxSize bytes.
// It returns them oldest first, with the zero entry for one that is still being
// written, or whose replica died first.
func (s *Sessions) latestEntries(ctx context.Context, r *record, count int, maxSize int64) ([]entry, error) {
	entries := make([]entry, min(r.Entries, count))
	var size atomic.Int64
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelBlobs)
	read := 0
	for ; read < len(entries) && size.Load() < maxSize; read++ {
		name, e := r.entryName(r.Entries-read), &entries[len(entries)-1-read]
		reads.Go(func() error {
			if err := s.getBlob(ctx, name, e); errors.Is(err, workspace.ErrLost) {
				*e = entry{}
			} else if err != nil {
				return err
			}
			size.Add(int64(e.Size() + history.Round{Messages: e.Prompt}.Size()))
			return nil
		})
	}
	return entries[len(entries)-read:], reads.Wait()
}

func (r *record) entryName(n int) string { return r.blobName("log", strconv.Itoa(n)) }

// nextEntry saves the counters and reserves a place in the transcript. A request
// that has lost its claim gets none, and so cannot overwrite its successor's.
func (t *Turn) nextEntry(ctx context.Context) (name string, err error) {
	err = t.live.lease.commit(ctx, func(r *record) {
		t.saveCounters(r)
		r.Entries++
		r.Start, r.Updated = t.live.start, t.s.opts.Now().UTC()
		name = r.entryName(r.Entries)
	})
	return name, err
}

func (t *Turn) entry(round history.Round) entry {
	e := entry{V: format, Step: Step{At: t.s.opts.Now().UTC(), Request: t.req.Request, Run: t.req.Run, Round: round}}
	t.mu.Lock()
	if t.newNotes {
		e.Notes, t.newNotes = maps.Clone(t.notes), false
	}
	t.mu.Unlock()
	if !t.prompted {
		t.prompted, e.Prompt = true, t.prompt()
	}
	if now := t.live.lease.read().Timeline.Current(); now.N != t.logged {
		t.logged, e.Checkpoint = now.N, now.ID()
	}
	return e
}

// prompt returns the messages that the session's transcript does not have yet.
func (t *Turn) prompt() []chat.Message {
	var news []chat.Message
	if t.claimed.Entries == 0 {
		for _, item := range t.thread.Splice(history.View{Verbatim: true}) {
			news = append(news, item.Message)
		}
	} else {
		news = t.thread.News()
	}
	for i, m := range news {
		news[i] = withoutAttachments(m.WithoutNative())
	}
	return news
}

func withoutAttachments(m chat.Message) chat.Message {
	if _, attachments := m.Weight(); attachments == 0 {
		return m
	}
	parts := m.Parts()
	for i, part := range parts {
		if part.Type != "text" {
			parts[i] = chat.TextPart("[" + clip(part.Type, 32) + " attachment, not stored]")
		}
	}
	return m.WithParts(parts)
}
