package admin

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"

	"toolgate/budgets"
	"toolgate/internal/account"
	"toolgate/internal/activity"
	"toolgate/internal/admin/adminclient"
	"toolgate/internal/blob"
	"toolgate/internal/config"
	"toolgate/internal/control"
	"toolgate/internal/event"
	"toolgate/internal/keys"
	"toolgate/internal/secret"
	"toolgate/internal/store"
	"toolgate/internal/store/storetest"
	"toolgate/internal/tools/memory"
)

// fixture is an admin API with all its parts but sessions and sandboxes, which
// the end-to-end tests cover.
type fixture struct {
	*testing.T
	Options
	handler  http.Handler
	actions  []string
	last     event.AdminAction
	auditErr error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) *fixture {
	environ := []string{
		"TOOLGATE_KEYS=[{name: ops, key: file-secret}]",
		"TOOLGATE_TEAMS=[{name: acme, budgets: [{usd: 100, per: total}]}]",
		"TOOLGATE_ADMIN__TOKENS=[{name: vera, token: looks, role: viewer}, {name: bill, token: pays, role: billing}]",
	}
	cfg := must(config.Load(config.Source{Environ: environ, Flags: config.Flags{DataDir: t.TempDir()}}))
	records, db := storetest.New(t), must(store.OpenSQLite(filepath.Join(cfg.DataDir, "ledger.db")))
	f := &fixture{T: t}
	f.Options = Options{
		APIURL: func() string { return "http://127.0.0.1:8686" }, Activity: activity.New(records, secret.NewMasker(nil), time.Hour),
		Token: "token", Tokens: func() []config.AdminToken { return cfg.Admin.Tokens },
		Log: slog.New(slog.DiscardHandler), Health: http.NotFoundHandler(), Metrics: http.NotFoundHandler(),
		Records: records, Keys: must(keys.New(t.Context(), records, cfg)), Control: must(control.New(t.Context(), records)),
		Ledger: must(budgets.NewSQLite(db)), Notes: memory.NewNotes(records),
		Events: event.SinkFunc(func(_ context.Context, _ event.Scope, e event.Event) error {
			f.last = e.(event.AdminAction)
			f.actions = append(f.actions, f.last.Action+" "+f.last.Target)
			return f.auditErr
		}),
	}
	f.Ledger.KeepRows(account.Archive(must(blob.Open(t.Context(), "", cfg.DataDir))), f.Log)
	f.handler = New(f.Options)
	t.Cleanup(func() {
		f.Activity.Close()
		f.Keys.Close()
		f.Control.Close()
		f.Ledger.Close()
		db.Close()
	})
	return f
}

// do sends "METHOD path body" with the token, and with headers as name and value.
func (f *fixture) do(request string, status int, headers ...string) string {
	f.Helper()
	parts := strings.SplitN(request+" ", " ", 3)
	r := httptest.NewRequest(parts[0], parts[1], strings.NewReader(strings.TrimSuffix(parts[2], " ")))
	r.Header.Set("Authorization", "Bearer token")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	f.handler.ServeHTTP(w, r)
	if w.Code != status {
		f.Fatalf("%.100s: status %d, want %d: %s", request, w.Code, status, w.Body)
	}
	return w.Body.String()
}

func (f *fixture) want(body, path, want string) {
	f.Helper()
	if got := gjson.Get(body, path).String(); got != want {
		f.Errorf("%s is %s, want %s, in %s", path, got, want, body)
	}
}

func (f *fixture) spend(key, model string, usd float64) {
	request := f.Ledger.Begin(budgets.Account{Key: key, Limits: []budgets.Limit{{Unit: budgets.USD, Per: budgets.Total, Amount: int64(20 * budgets.Dollar)}}})
	defer request.End()
	hold := must(request.Reserve(f.Context(), budgets.Call{Model: budgets.Model{Name: model, Priced: true}, Input: 10}))
	hold.Settle(f.Context(), budgets.Usage{Input: 10, Output: 5, CostUSD: &usd})
}

func (f *fixture) apiRoutes() []*echo.Route {
	return slices.DeleteFunc(f.handler.(*echo.Echo).Routes(), func(r *echo.Route) bool {
		return !strings.HasPrefix(r.Path, "/admin") || r.Method == echo.RouteNotFound
	})
}

func TestEveryRouteNeedsTheToken(t *testing.T) {
	f := newFixture(t)
	for _, route := range f.apiRoutes() {
		for _, wrong := range []string{"", "Bearer ", "Bearer file-secret", "Basic token", "token"} {
			f.do(route.Method+" "+route.Path+"?token=token", http.StatusUnauthorized, "Authorization", wrong, "Cookie", "token=token")
		}
	}
	f.want(f.do("GET /admin/nothing", http.StatusNotFound), "error.code", "unknown_route")
}

func TestEveryRouteIsDocumented(t *testing.T) {
	docs := string(must(os.ReadFile("../../docs/admin.md")))
	for _, route := range newFixture(t).apiRoutes() {
		line := route.Method + " " + regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}")
		line = strings.Replace(line, "*", "{name}", 1)
		if !strings.Contains(docs, "`"+line+"`") {
			t.Errorf("docs/admin.md lacks %s", line)
		}
	}
}

func TestOtherSitesCannotPostEvenWithTheToken(t *testing.T) {
	f := newFixture(t)
	f.do("POST /admin/pause", http.StatusForbidden, "Sec-Fetch-Site", "same-site")
	f.do("POST /admin/pause", http.StatusForbidden, "Origin", "https://elsewhere.test")
	f.want(f.do("GET /admin/status", http.StatusOK), "paused.all", "false")
}

func TestAKeysSecretIsShownOnceAndItsSpendSurvivesRotation(t *testing.T) {
	f := newFixture(t)
	created := f.do(`POST /admin/keys {"name": "a@b", "budgets": [{"usd": 20, "per": "total"}]}`, http.StatusCreated)
	f.spend("a@b", "m", 1.5)
	rotated := f.do("POST /admin/keys/a%40b/rotate", http.StatusOK)
	f.want(rotated, "budgets.0.spent", "1.5")
	shown := f.do(`PATCH /admin/keys/a@b {"profile": "chat"}`, http.StatusOK) + f.do("GET /admin/keys", http.StatusOK) + f.do("GET /admin/keys/a@b", http.StatusOK)
	for _, secret := range []string{gjson.Get(created, "key").String(), gjson.Get(rotated, "key").String(), "file-secret"} {
		if strings.Contains(shown, secret) || strings.Contains(shown, config.HashKey(secret)) {
			t.Errorf("%q is shown in %s", secret, shown)
		}
	}
	f.do("DELETE /admin/keys/a@b", http.StatusOK)
	if want := []string{"create_key a@b", "rotate_key a@b", "update_key a@b", "revoke_key a@b"}; !slices.Equal(f.actions, want) {
		t.Errorf("audited %q", f.actions)
	}
}

func TestBadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	f := newFixture(t)
	for request, status := range map[string]int{
		`POST /admin/keys`:                                     400,
		`POST /admin/keys null`:                                400,
		`POST /admin/keys []`:                                  400,
		`POST /admin/keys {"name": 5}`:                         400,
		`POST /admin/keys {"name": "a"} {}`:                    400,
		`POST /admin/keys {"name": "a", "budget": []}`:         400,
		`POST /admin/keys {"name": "ops"}`:                     409,
		`POST /admin/keys ` + strings.Repeat("[", maxBody+1):   413,
		`PATCH /admin/keys/ops {}`:                             409,
		`DELETE /admin/keys/ops`:                               409,
		`DELETE /admin/keys/nobody`:                            404,
		`GET /admin/keys?limit=0`:                              400,
		`POST /admin/pause {"name": "ops"}`:                    400,
		`POST /admin/pause {"key": ""}`:                        400,
		`POST /admin/pause {"key": "opz"}`:                     404,
		`POST /admin/approvals/a_1 {"decision": "yes"}`:        400,
		`POST /admin/approvals/a_1 {"decision": "approve"}`:    404,
		`PUT /admin/memory/nobody notes`:                       404,
		"PUT /admin/memory/ops \xff":                           400,
		`PUT /admin/memory/ops ` + strings.Repeat("x", 20_000): 413,
		`GET /admin/usage?from=yesterday`:                      400,
		`GET /admin/usage?from=2027-02-01&to=2027-01-01`:       400,
		`GET /admin/usage?by=colour`:                           400,
	} {
		if gjson.Get(f.do(request, status), "error.message").String() == "" {
			t.Errorf("%.100s: no message", request)
		}
	}
	if len(f.actions) > 0 {
		t.Errorf("audited %q", f.actions)
	}
}

func TestListsArePaged(t *testing.T) {
	f := newFixture(t)
	for i := range 3 {
		f.do(fmt.Sprintf(`POST /admin/keys {"name": "k%d"}`, i), http.StatusCreated)
	}
	first := f.do("GET /admin/keys?limit=2", http.StatusOK)
	f.want(first, "data.#.name", `["k0","k1"]`)
	f.do("DELETE /admin/keys/k1", http.StatusOK)
	f.want(f.do("GET /admin/keys?limit=2&after="+gjson.Get(first, "next").String(), http.StatusOK), "[data.#.name,next]", `[["k2","ops"]]`)
	f.want(f.do("GET /admin/approvals", http.StatusOK), "data", "[]")
}

func TestAFailingAuditTrailStopsReadsButNotTheKillSwitch(t *testing.T) {
	f := newFixture(t)
	f.do("PUT /admin/memory/ops?user=ann # Likes tea", http.StatusOK)
	if own, ann := f.do("GET /admin/memory/ops", http.StatusOK), f.do("GET /admin/memory/ops?user=ann", http.StatusOK); own != "" || !strings.Contains(ann, "# Likes tea") {
		t.Errorf("the key's notes are %q, and the user's %q", own, ann)
	}
	f.auditErr = errors.New("the disk is full")
	f.do("GET /admin/memory/ops?user=ann", http.StatusServiceUnavailable)
	f.want(f.do(`POST /admin/pause {"key": "ops"}`, http.StatusOK), "paused.keys", `["ops"]`)
}

func TestUsageIsSummedAndSafeInASpreadsheet(t *testing.T) {
	f := newFixture(t)
	safe := map[string]string{"=1+1": "'=1+1", "c, @x": "c,' @x", "a;-2": "a;'-2", "b\n+3": "b\n'+3", "gpt-5": "gpt-5"}
	for model := range safe {
		f.spend("ops", model, 0.0000001)
	}
	f.spend("other", "gpt-5", 10)
	f.want(f.do("GET /admin/usage?by=key", http.StatusOK), "data.#.[key,calls,cost_usd]", `[["ops",5,0.0000005],["other",1,10]]`)

	rows := must(csv.NewReader(strings.NewReader(f.do("GET /admin/usage?key=ops", http.StatusOK, "Accept", "text/csv"))).ReadAll())
	for _, cell := range safe {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[2] == cell && row[7] == "0.0000001" }) {
			t.Errorf("no row for %q in %q", cell, rows)
		}
	}
}

func TestAMadeUpTokenIsKeptForTheNextStartAndTheCommands(t *testing.T) {
	cfg := config.Default()
	cfg.DataDir = filepath.Join(t.TempDir(), "new")
	first := must(Token(cfg))
	if len(first) < 26 || must(Token(cfg)) != first || must(adminclient.ReadToken(cfg)) != first {
		t.Errorf("the token %q was not kept", first)
	}
	if cfg.Admin.Token = "chosen"; must(Token(cfg)) != "chosen" {
		t.Error("admin.token was ignored")
	}
}
