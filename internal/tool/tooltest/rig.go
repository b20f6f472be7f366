// Package tooltest calls tools as a request would, through toolexec and in a
// real sandbox, with no model and no HTTP.
package tooltest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/config"
	"toolgate/internal/event"
	"toolgate/internal/secret"
	"toolgate/internal/tool"
	"toolgate/toolexec"
)

// Secret is a configured secret of every Rig.
const Secret = "configured-secret-of-the-test"

// Rig is one session. Change Profile and Options before the first call.
type Rig struct {
	Profile   *config.Profile
	Options   toolexec.Options
	Session   *Session
	UserWords string

	t         *testing.T
	catalogue *toolexec.Catalogue
	run       *toolexec.Executor

	mu     sync.Mutex
	events []event.Event
}

// New offers all the given tools under the default profile's rules.
func New(t *testing.T, tools []tool.Tool, feeds ...tool.Feed) *Rig {
	t.Helper()
	catalogue, err := toolexec.NewCatalogue(tools, feeds...)
	if err != nil {
		t.Fatal(err)
	}
	r := &Rig{t: t, catalogue: catalogue, Profile: config.DefaultProfile(), Session: &Session{t: t}}
	r.Profile.Tools = []string{"*"}
	r.Options = toolexec.Options{
		Key:       "test",
		Session:   r.Session,
		Masker:    secret.NewMasker([]string{Secret}),
		UserWords: func() string { return r.UserWords },
		Events: func(_ context.Context, e event.Event) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, e)
			return nil
		},
	}
	t.Cleanup(r.EndRequest)
	return r
}

// Set returns the tools that a request would be offered now.
func (r *Rig) Set() *toolexec.Set {
	r.t.Helper()
	set, err := r.catalogue.Select(r.Profile, nil, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return set
}

// Run returns the present request's run, and begins a request if there is none.
func (r *Rig) Run() *toolexec.Executor {
	if r.run == nil {
		r.run = r.Set().Start(r.Options)
	}
	return r.run
}

// EndRequest closes the run. The session lives on.
func (r *Rig) EndRequest() {
	if r.run != nil {
		r.run.Close()
		r.run = nil
	}
}

// Round executes calls as one message's.
func (r *Rig) Round(resume *toolexec.Resume, calls ...chat.Call) toolexec.Round {
	r.t.Helper()
	round, err := r.Run().Execute(r.t.Context(), calls, resume)
	if err != nil {
		r.t.Fatal(err)
	}
	return round
}

// Expect makes one call, and checks its outcome and that its text has each of the parts.
func (r *Rig) Expect(call chat.Call, outcome tool.Outcome, parts ...string) string {
	r.t.Helper()
	got := r.Round(nil, call).Results[0]
	if got.Outcome != string(outcome) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got.Text, part) }) {
		r.t.Errorf("%s(%.200s) was %q:\n%.2000s\nwant %q with %q", call.Name, call.Arguments, got.Outcome, got.Text, outcome, parts)
	}
	return got.Text
}

// Call writes a call whose arguments come as name, value.
func Call(name string, arguments ...any) chat.Call {
	object := map[string]any{}
	for pair := range slices.Chunk(arguments, 2) {
		object[fmt.Sprint(pair[0])] = pair[1]
	}
	data, _ := json.Marshal(object)
	return chat.Call{ID: "call_" + name, Name: name, Arguments: string(data)}
}

// Events returns the rig's events of one type so far. E may be event.Event, for all.
func Events[E event.Event](r *Rig) (found []E) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e, ok := e.(E); ok {
			found = append(found, e)
		}
	}
	return found
}
