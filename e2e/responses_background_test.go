package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// backgroundShell is a request for a hosted shell, to be run in the background.
func backgroundShell(prompt string, stream bool) object {
	return object{"model": scripted.Model, "input": prompt, "background": true, "stream": stream,
		"tools": []any{object{"type": "shell", "environment": object{"type": "container_auto"}}}}
}

// stallingModel appends to a file, and then reads it. Its first try at that second round hangs, after a few words.
func stallingModel() (script scripted.Script, stalled chan struct{}) {
	stalled = make(chan struct{})
	var once atomic.Bool
	steps := scripted.Steps(scripted.Do(scripted.Bash("echo paid >> ledger")), scripted.Reply{Text: "Checking.", Calls: []scripted.Call{scripted.Bash("wc -l < ledger")}})
	return func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if req.Round() != 1 || once.Swap(true) {
			return steps(ctx, req)
		}
		return scripted.Reply{Text: "Checking.", AfterText: func() bool {
			close(stalled)
			<-ctx.Done()
			return false
		}}
	}, stalled
}

// readUntil reads a stream up to an event of the given type, and leaves.
func readUntil(t *testing.T, c client, body object, kind string) (events []gjson.Result) {
	resp, err := c.Open(t.Context(), http.MethodPost, responsesPath, body)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if events = append(events, eventsIn(lines.Text())...); strings.Contains(lines.Text(), `"type":"`+kind) {
			return events
		}
	}
	t.Fatalf("the stream ended after %v", events)
	return nil
}

func TestABackgroundResponseOutlivesItsReplica(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*proxy){"a crash": (*proxy).Kill, "a deploy": func(p *proxy) { p.Signal(syscall.SIGTERM) }} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script, stalled := stallingModel()
			a, b := startPair(t, startModel(t, script), annAndBob+"shutdown_timeout: 1s")
			seen := readUntil(t, a.As(annKey), backgroundShell("Go.", true), "response.output_text.delta")
			<-stalled
			end(a)

			other, path := inspect(t, b).As(annKey), responsesPath+"/"+seen[0].Get("response.id").Str
			rest := other.Get(fmt.Sprint(path, "?stream=true&starting_after=", len(seen)-1)).Want(http.StatusOK)
			wantInOrder(t, append(seen, eventsIn(rest.Body)...))
			wantEqual(t, "the status", rest.Final().Get("status").Str, "completed")
			wantEqual(t, "the commands", rest.Final().Get(`output.#(type=="shell_call")#.action.commands.0`).Raw, `["echo paid >> ledger","wc -l < ledger"]`)
			wantContains(t, rest.Said(), "\n1\n")
			wantEqual(t, "the stored output", other.Get(path).Get("output").Raw, rest.Final().Get("output").Raw)
			wantEqual(t, "the events from the first", len(eventsIn(other.Get(path+"?stream=true").Body)), len(seen)+len(eventsIn(rest.Body)))
			b.As(bobKey).Get(path + "?stream=true").Want(http.StatusNotFound)
		})
	}
}

func TestABackgroundResponseIsPolledCancelledAndContinued(t *testing.T) {
	t.Parallel()
	script, stalled := stallingModel()
	a, b := startPair(t, startModel(t, script), annAndBob)
	first, other := a.As(annKey), inspect(t, b).As(annKey)
	id := readUntil(t, first, backgroundShell("Go.", true), "response.created")[0].Get("response.id").Str
	<-stalled
	path, next := responsesPath+"/"+id, with(backgroundShell("Again.", false), "previous_response_id", id)
	wantEqual(t, "the status", other.Get(path).Get("status").Str, "in_progress")
	wantContains(t, other.Post(responsesPath, next).Want(http.StatusBadRequest).Body, "still running")
	for range 2 {
		wantEqual(t, "the status", other.Post(path+"/cancel", nil).Want(http.StatusOK).Get("status").Str, "cancelled")
	}

	queued := other.Respond(next)
	wantEqual(t, "the status", queued.Get("status").Str, "queued")
	var polled response
	testenv.Eventually(t, "the response to complete", func() bool {
		polled = first.Get(responsesPath + "/" + queued.ID())
		return polled.Get("status").Str == "completed"
	})
	wantContains(t, polled.Said(), "\n2\n")
	first.Post(responsesPath+"/"+first.Respond(asking("Go.")).ID()+"/cancel", nil).Want(http.StatusBadRequest)
}
