package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/app"
	"toolgate/internal/config"
)

// format2 is what a client holds of the kinds of data that came with format 2.
type format2 struct {
	Made    time.Time
	Key     string // of a team
	Spent   int64
	History []object // of several turns, in a session of many checkpoints
	Answer  string   // to a request with an Idempotency-Key

	Response, Conversation, File, Container, ContainerFile string
}

// fixtureUploads are enough checkpoints for the older ones to move to a blob.
const fixtureUploads = 18

func askOnce(c client) response {
	return c.With("Idempotency-Key", "once").Chat(completion(user("$ cat /proc/sys/kernel/random/uuid"))).Want(http.StatusOK)
}

func useFormat2(p *proxy) *format2 {
	total := []object{{"usd": 5, "per": "total"}}
	p.Admin.Post("/admin/teams", object{"name": "crew", "budgets": total}).Want(http.StatusCreated)
	key := p.Admin.Post("/admin/keys", object{"name": "new", "team": "crew", "labels": object{"site": "north"}, "budgets": total}).Want(http.StatusCreated).Get("key").Str
	p.Admin.Post("/admin/keys/new/credits", object{"usd": 2, "reason": "a crash"}).Want(http.StatusCreated)
	p.Admin.Post("/admin/teams/crew/credits", object{"usd": 3, "reason": "a launch"}).Want(http.StatusCreated)
	p.Admin.Do(http.MethodPut, "/admin/models/acme/new", object{"input_usd_per_mtok": 0.5, "output_usd_per_mtok": 2}).Want(http.StatusOK)

	c, kept := p.As(key).With("X-Toolgate-User", "bob"), &format2{Key: key}
	k := talk{via: c.With("X-Toolgate-Session", "long")}.say(`scratchpad {"content": "mend the gate"}`)
	k = k.say("$ yes chunk | head -c 1300K > large; ln large twin") // in chunks
	k = k.say("$ echo one > a; echo two > b")                       // in a pack
	for n := range fixtureUploads {
		c.Do(http.MethodPut, "/v1/sessions/long/files/n", fmt.Sprint(n)).Want(http.StatusOK)
	}
	kept.History, kept.Answer = k.messages, askOnce(c).Text()

	kept.Response = c.Respond(following(c.Respond(asking("$ echo first > f")), "$ echo second >> f")).ID()
	kept.Conversation = c.Post("/v1/conversations", object{"items": []any{user("My name is Bob.")}}).Want(http.StatusOK).ID()
	c.Respond(with(asking("$ echo spoken > f"), "conversation", kept.Conversation))
	kept.File = c.Upload("/v1/files", "notes.txt", []byte("filed")).Want(http.StatusOK).ID()
	kept.Container = c.Post("/v1/containers", object{"name": "box"}).Want(http.StatusOK).ID()
	kept.ContainerFile = c.Upload("/v1/containers/"+kept.Container+"/files", "a.csv", []byte("contained")).Want(http.StatusOK).ID()
	kept.Spent, kept.Made = awaitSettled(c), time.Now().UTC()
	return kept
}

func (kept *format2) check(t *testing.T, f fixture) {
	c := f.As(kept.Key).With("X-Toolgate-User", "bob")
	wantEqual(t, "the repeated answer", askOnce(c).Text(), kept.Answer)
	wantEqual(t, "the count of model calls", len(f.model.Requests()), 0)
	wantEqual(t, "the spend", awaitSettled(c), kept.Spent)
	balances := c.Get("/v1/budget")
	wantEqual(t, "the limits", balances.Get("budgets.#.[team,limit,credit]").Raw, `[[7,2],["crew",8,3]]`)
	wantEqual(t, "the team's spend", nanos(balances.Get("budgets.1.spent").Float()), kept.Spent)
	wantEqual(t, "the set price", f.Admin.Get("/admin/models/acme/new").Get("data.0.[source,input_usd_per_mtok]").Raw, `["admin",0.5]`)

	k := talk{via: c.With("X-Toolgate-Session", "long"), messages: kept.History}
	k = k.say("$ yes chunk | head -c 1300K | cmp - large && echo [$(stat -c %h twin) $(cat a b n)]").wants(fmt.Sprintf("[2 one two %d]", fixtureUploads-1))
	wantEqual(t, "the count of tool results", len(f.model.LastRequest().Results()), 4)
	k.say("scratchpad {}").wants("mend the gate")
	c.Post("/v1/sessions/long/rollback", object{"checkpoint": "c1"}).Want(http.StatusOK)
	wantEqual(t, "the files of an old checkpoint", c.Get("/v1/sessions/long/files").Get("data.#.path").Raw, `["large","twin"]`)

	wantContains(t, c.Respond(with(asking("$ paste -s f"), "previous_response_id", kept.Response)).Said(), "first\tsecond")
	wantEqual(t, "the count of the response's tool results", len(f.model.LastRequest().Results()), 3)
	wantContains(t, c.Respond(with(asking("$ cat f"), "conversation", kept.Conversation)).Said(), "spoken")
	wantContains(t, string(f.model.LastRequest().Body), "My name is Bob.")
	wantEqual(t, "the uploaded file", c.Get("/v1/files/"+kept.File+"/content").Body, "filed")
	wantEqual(t, "the list of files", c.Get("/v1/files").Get("data.#.filename").Raw, `["notes.txt"]`)
	wantEqual(t, "the container's file", c.Get("/v1/containers/"+kept.Container+"/files/"+kept.ContainerFile+"/content").Body, "contained")
}

// checkLedger reads the rows and credits, which are listed for only 400 days, with
// the clock at the fixture's own date. It comes before a proxy can have tidied them away.
func (kept *format2) checkLedger(t *testing.T, f fixture) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(kept.Made))
		ledger, ctx := openLedger(t, f), t.Context()
		var spent int64
		for row, err := range ledger.Rows(ctx, budgets.Query{From: kept.Made.AddDate(0, 0, -1), To: kept.Made, Where: map[string]string{"key": "new"}}, "") {
			wantEqual(t, "a row", fmt.Sprintln(row.Team, row.User, row.Labels, row.Model, err), "crew bob map[site:north] scripted <nil>\n")
			spent += int64(row.Cost)
		}
		wantEqual(t, "the cost of all rows", spent, kept.Spent)

		var reasons []string
		for _, team := range []string{"", "crew"} {
			credits, err := ledger.Credits(ctx, "new", team)
			wantEqual(t, "the error", err, nil)
			for _, credit := range credits {
				reasons = append(reasons, credit.Reason)
			}
		}
		wantEqual(t, "the credits", strings.Join(reasons, ", "), "a crash, a launch")
	})
}

func openLedger(t *testing.T, f fixture) *budgets.Ledger {
	cfg := &config.Config{DataDir: f.DataDir}
	if f.redis != nil {
		cfg.Redis = f.redis.URL()
	}
	stores, err := app.OpenStores(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stores.Close() })
	stores.Ledger.KeepRows(account.Archive(stores.Blobs), slog.New(slog.DiscardHandler))
	return stores.Ledger
}
