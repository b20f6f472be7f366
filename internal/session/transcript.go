package session

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/blob"
	"toolgate/internal/chat"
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
	// Prompt is what the client said since the step before. In a session's first
	// step it is the whole history, with what a fork inherited.
	Prompt []chat.Message `json:"prompt,omitempty"`
	Round
	// Checkpoint is set if the step changed files; see Session.Diff.
	Checkpoint string        `json:"checkpoint,omitempty"`
	Answer     *chat.Message `json:"answer,omitempty"`
}

type entry struct {
	V int `json:"v"`
	Step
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
	entries, err := s.latestEntries(ctx)
	if err != nil {
		return nil, err
	}
	t := &Transcript{Session: s, Messages: []chat.Message{}, Steps: []Step{}, Checkpoints: s.Checkpoints(), Omitted: s.rec.Entries - len(entries)}
	for _, e := range entries {
		if e.V == 0 {
			continue
		}
		t.Steps = append(t.Steps, e.Step)
		t.Messages = append(append(t.Messages, e.Prompt...), e.Messages...)
		if e.Answer != nil {
			t.Messages = append(t.Messages, *e.Answer)
		}
	}
	return t, nil
}

// latestEntries returns them oldest first, with the zero entry for one that is
// still being written, or whose replica died first.
func (s *Session) latestEntries(ctx context.Context) ([]entry, error) {
	entries := make([]entry, min(s.rec.Entries, maxSteps))
	var size atomic.Int64
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelBlobs)
	read := 0
	for ; read < len(entries) && size.Load() < maxTranscriptSize; read++ {
		name, e := s.rec.entryName(s.rec.Entries-read), &entries[len(entries)-1-read]
		reads.Go(func() error {
			if err := s.s.getBlob(ctx, name, e); err != nil && !errors.Is(err, blob.ErrNotFound) {
				return err
			}
			size.Add(int64(e.size() + Round{Messages: e.Prompt}.size()))
			return nil
		})
	}
	return entries[len(entries)-read:], reads.Wait()
}

func (r *record) entryName(n int) string { return r.blobName("log", strconv.Itoa(n)) }

// nextEntry saves the counters and reserves a place in the transcript. A request
// that has lost its claim gets none, and so cannot overwrite its successor's.
func (c *Conversation) nextEntry(ctx context.Context) (name string, err error) {
	err = c.desk.lease.commit(ctx, func(r *record) {
		c.saveCounters(r)
		r.Entries++
		r.Start, r.Updated = c.desk.start, c.s.opts.Now().UTC()
		name = r.entryName(r.Entries)
	})
	return name, err
}

func (c *Conversation) entry(round Round) entry {
	e := entry{format, Step{At: c.s.opts.Now().UTC(), Request: c.visit.Request, Round: round}}
	if !c.prompted {
		c.prompted, e.Prompt = true, c.prompt()
	}
	if now := c.desk.lease.read().Timeline.Current(); now.N != c.logged {
		c.logged, e.Checkpoint = now.N, now.ID()
	}
	return e
}

// prompt returns the messages that the session's transcript does not have yet.
func (c *Conversation) prompt() []chat.Message {
	var news []chat.Message
	if c.claimed.Entries == 0 {
		for _, item := range c.History(View{verbatim: true}) {
			news = append(news, item.Message)
		}
	} else {
		known := -1
		for end := range c.placed {
			known = max(known, end)
		}
		if known < 0 {
			known = lastAnswer(c.messages)
		}
		news = slices.Clone(c.messages[known+1:])
	}
	for i, m := range news {
		news[i] = withoutAttachments(m)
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
