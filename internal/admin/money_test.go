package admin

import (
	"encoding/csv"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/budgets"
	"toolgate/internal/account"
)

func TestOnlyAnAdminReadsAFileSourcesCredential(t *testing.T) {
	f := newCompany(t)
	f.do(`PATCH /admin/keys/etl {"file_sources": [{"kind": "open-webui", "url": "http://webui.test", "api_key": "theirs"}]}`, http.StatusOK)
	const shown = "fields.[team,file_sources.0.api_key]"
	f.want(f.do("GET /admin/keys/etl", http.StatusOK, "Authorization", "Bearer looks"), shown, `["data"]`)
	f.want(f.do("GET /admin/keys/etl", http.StatusOK), shown, `["data","theirs"]`)
}

// call makes a call as the key and user of those names.
func (f *fixture) call(key, user string, usd float64) {
	request := f.Ledger.Begin(account.Of(f.Keys.Lookup(key), user))
	defer request.End()
	request.ID, request.Upstream = "req-"+user, "azure"
	hold := must(request.Reserve(f.Context(), budgets.Call{Model: budgets.Model{Name: "m", Priced: true}, Input: 10}))
	hold.Settle(f.Context(), budgets.Usage{Input: 10, Output: 5, CostUSD: &usd})
}

// newCompany has the key etl in the team data, below acme.
func newCompany(t *testing.T) *fixture {
	f := newFixture(t)
	f.do(`POST /admin/teams {"name": "data", "parent": "acme", "budgets": [{"usd": 50, "per": "total"}]}`, http.StatusCreated)
	f.do(`POST /admin/keys {"name": "etl", "team": "data", "labels": {"site": "north"},
		"budgets": [{"usd": 20, "per": "total"}, {"usd": 2, "per": "total", "each": "user"}],
		"users": [{"name": "ann", "budgets": [{"usd": 5, "per": "total"}]}, {"name": "cy", "budgets": []}]}`, http.StatusCreated)
	f.call("etl", "ann", 3)
	f.call("etl", "=bob", 1)
	f.call("etl", "", 0.5)
	f.call("ops", "ann", 0.25)
	return f
}

func TestSpendIsSummedByAnyField(t *testing.T) {
	f := newCompany(t)
	for query, want := range map[string]string{
		"by=key&user=ann":             `[{"key":"etl","cost_usd":3},{"key":"ops","cost_usd":0.25}]`,
		"by=user&team=acme":           `[{"cost_usd":0.5},{"user":"=bob","cost_usd":1},{"user":"ann","cost_usd":3}]`,
		"by=team,upstream":            `[{"upstream":"azure","cost_usd":0.25},{"team":"data","upstream":"azure","cost_usd":4.5}]`,
		"by=label.site&user=":         `[{"site":"north","cost_usd":0.5}]`,
		"by=user&key=etl&sort=cost":   `[{"user":"ann","cost_usd":3},{"user":"=bob","cost_usd":1},{"cost_usd":0.5}]`,
		"by=key&label.site=south":     `[]`,
		"by=key&key=&model=m&team=no": `[]`,
	} {
		f.want(f.do("GET /admin/usage?"+query, http.StatusOK), `data.#.{key,user,team,upstream,"site":label\.site,cost_usd}`, want)
	}
	first := f.do("GET /admin/usage?by=user&limit=1", http.StatusOK)
	f.want(f.do("GET /admin/usage?by=user&after="+gjson.Get(first, "next").Str, http.StatusOK), "data.#.user", `["=bob","ann"]`)
	if got, want := f.do("GET /admin/usage?by=user&user=%3Dbob&format=csv", http.StatusOK),
		"day,key,model,calls,input_tokens,cached_input_tokens,output_tokens,cost_usd,estimated_usd,user\n,,,1,10,0,5,1,0,'=bob\n"; got != want {
		t.Errorf("the CSV is %q", got)
	}
}

func TestCallsAreListedInPagesAndAsCSV(t *testing.T) {
	f := newCompany(t)
	first := f.do("GET /admin/calls?team=acme&limit=2", http.StatusOK)
	f.want(first, "data.#.cost_usd", "[0.5,1]")
	f.want(f.do("GET /admin/calls?team=acme&after="+gjson.Get(first, "next").Str, http.StatusOK),
		"[data.#.[request,key,team,user,upstream,labels.site,estimated],next]", `[[["req-ann","etl","data","ann","azure","north",false]]]`)
	f.want(f.do("GET /admin/calls?request=req-ann", http.StatusOK), "data.#.key", `["ops","etl"]`)
	f.want(f.do("GET /admin/calls?estimated=true", http.StatusOK), "data", "[]")

	rows := must(csv.NewReader(strings.NewReader(f.do("GET /admin/calls?format=csv", http.StatusOK))).ReadAll())
	if len(rows) != 5 || rows[3][slices.Index(rows[0], "user")] != "'=bob" {
		t.Errorf("the CSV is %q", rows)
	}
}

func TestUsersHaveTheirOwnAllowancesAndCredits(t *testing.T) {
	f := newCompany(t)
	const shown = "data.#.[user,own_budgets,cost_usd,budgets.#.limit]"
	f.want(f.do("GET /admin/keys/etl/users", http.StatusOK), shown, `[["=bob",false,1,[2]],["ann",true,3,[5]],["cy",true,0,[]]]`)

	f.do(`POST /admin/keys/etl/credits {"usd": 1, "user": "ann"}`, http.StatusCreated)
	f.do(`POST /admin/teams/acme/credits {"usd": 7}`, http.StatusCreated)
	given := f.do(`POST /admin/keys/etl/credits {"usd": 0.5, "reason": "a crash"}`, http.StatusCreated, "Authorization", "Bearer pays")
	f.want(given, "budgets.#.[team,limit,credit,spent]", `[[20.5,0.5,4.5],[2,0.5],["data",50,4.5],["acme",107,7,4.5]]`)
	if e := f.last; e.Action != "credit_key" || e.Actor != "bill" || e.Role != "billing" || e.Detail != "0.5 usd: a crash" {
		t.Errorf("audited %+v", e)
	}
	f.want(f.do("GET /admin/keys/etl/users?search=ANN", http.StatusOK), shown, `[["ann",true,3,[6]]]`)
	f.want(f.do("GET /admin/keys/etl/credits", http.StatusOK), "data.#.[usd,user,by]", `[[0.5,"bill"],[1,"ann","admin.token"]]`)
}

func TestBadRequestsAboutMoneyChangeNothing(t *testing.T) {
	f := newCompany(t)
	f.do(`POST /admin/teams {"name": "third", "parent": "data"}`, http.StatusCreated)
	f.do(`POST /admin/teams {"name": "fourth", "parent": "third"}`, http.StatusCreated)
	f.do(`POST /admin/teams {"name": "other", "parent": "acme"}`, http.StatusCreated)
	f.actions = nil
	for request, want := range map[string]struct {
		status int
		says   string
	}{
		`POST /admin/teams {}`:                                    {400, "name"},
		`POST /admin/teams {"name": "acme"}`:                      {409, "another team"},
		`POST /admin/teams {"name": "x", "parent": "acne"}`:       {400, "did you mean acme"},
		`POST /admin/teams {"name": "x", "parent": "fourth"}`:     {400, "4 levels"},
		`POST /admin/teams {"name": "x", "budgets": [{"usd":1}]}`: {400, "period"},
		`PATCH /admin/teams/data {"parent": "other"}`:             {400, `"fourth" more than 4`},
		`PATCH /admin/teams/data {"parent": "third"}`:             {400, "below itself"},
		`PATCH /admin/teams/data {"name": ["x"]}`:                 {400, "cannot change"},
		`PATCH /admin/teams/acme {}`:                              {409, "config file"},
		`DELETE /admin/teams/data`:                                {409, `"etl"`},
		`DELETE /admin/teams/third`:                               {409, `"fourth"`},
		`GET /admin/teams/none`:                                   {404, "no team"},
		`PATCH /admin/keys/etl {"team": "none"}`:                  {400, "not a team"},
		`PATCH /admin/keys/etl {"labels": {"a,b": "c"}}`:          {400, "labels"},
		`PATCH /admin/keys/etl {"users": [{"name": "ann"}]}`:      {400, "no budgets"},
		`POST /admin/keys/etl/credits {"usd": -1}`:                {400, "above zero"},
		`POST /admin/keys/etl/credits {"usd": 1e-12}`:             {400, "above zero"},
		`POST /admin/keys/etl/credits {"usd": 1e30}`:              {400, "at most"},
		`POST /admin/keys/etl/credits {"usd": 1, "tokens": 1}`:    {400, "exactly one"},
		`POST /admin/keys/etl/credits {"tokens": 1}`:              {400, "no budget"},
		`POST /admin/keys/none/credits {"usd": 1}`:                {404, "no key"},
		`GET /admin/usage?usr=ann`:                                {400, "not a parameter"},
		`GET /admin/usage?user=ann&user=bob`:                      {400, "more than once"},
		`GET /admin/usage?user=a;b`:                               {400, "escape"},
		`GET /admin/usage?by=label.`:                              {400, "label.NAME"},
		`GET /admin/calls?by=key`:                                 {400, "not a parameter"},
		`GET /admin/calls?after=x&format=csv`:                     {400, "earlier page"},
	} {
		if message := gjson.Get(f.do(request, want.status), "error.message").Str; !strings.Contains(message, want.says) {
			t.Errorf("%s: %q does not say %q", request, message, want.says)
		}
	}
	if len(f.actions) > 0 {
		t.Errorf("audited %q", f.actions)
	}
}

func TestEachRoleIsKeptToItsRoutes(t *testing.T) {
	f := newCompany(t)
	for _, route := range f.apiRoutes() {
		if route.Method != http.MethodGet {
			f.do(route.Method+" "+route.Path, http.StatusForbidden, "Authorization", "Bearer looks")
		}
		money := slices.ContainsFunc([]string{"whoami", "status", "usage", "calls", "teams", "models", "credits", "refusals"}, func(word string) bool { return strings.Contains(route.Path, word) })
		if !money && (route.Method != http.MethodGet || !strings.HasPrefix(route.Path, "/admin/keys")) {
			f.do(route.Method+" "+route.Path, http.StatusForbidden, "Authorization", "Bearer pays")
		}
	}
	f.want(f.do("GET /admin/keys/etl", http.StatusOK, "Authorization", "Bearer pays"), "[team,budgets.#,fields]", `["data",2]`)
	f.want(f.do("GET /admin/status", http.StatusOK, "Authorization", "Bearer looks"), "actor", `{"name":"vera","role":"viewer"}`)
	f.do("GET /admin/memory/ops", http.StatusOK, "Authorization", "Bearer looks")
	if f.last.Actor != "vera" {
		t.Errorf("audited %+v", f.last)
	}
}
