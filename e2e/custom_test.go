package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"toolgate/internal/scripted"
)

const shopToken = "shop-token-0123456789"

func orderTotal(id int) int { return 1000 + id*37%900 }

// shopProxy starts a proxy whose custom tools lead to a shop's order system.
func shopProxy(t *testing.T, m *model) *proxy {
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(path.Base(r.URL.Path))
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if token != shopToken || id == 0 {
			http.Error(w, "no such order for "+token, http.StatusNotFound)
			return
		}
		fmt.Fprintf(w, `{"id":%d,"status":"shipped","total_cents":%d,"customer":{"id":%d,"country":"PT"},`+
			`"lines":[{"sku":"KETTLE-2","quantity":1},{"sku":"FILTER-9","quantity":3}],"carrier":"post"}`, id, orderTotal(id), 7000+id)
	}))
	t.Cleanup(shop.Close)
	return startProxy(t, setup{Upstream: m.URL, Env: []string{"SHOP_TOKEN=" + shopToken}, Config: `
custom_tools:
  - name: get_order
    description: Look up one order.
    parameters: {type: object, properties: {id: {type: integer}}, required: [id]}
    http:
      method: GET
      url: "` + shop.URL + `/orders/{id}"
      headers: {Authorization: "Bearer ${SHOP_TOKEN}"}
  - name: shout
    description: Put text in capitals.
    parameters: {type: object, properties: {text: {type: string}}}
    command: tr a-z A-Z | tee shouted
profiles:
  default:
    tools: [terminal, code, files, custom]
    limits: {iterations: 60}`})
}

// auditText is the whole audit trail so far.
func auditText(t *testing.T, p *proxy) string {
	files, _ := filepath.Glob(filepath.Join(p.DataDir, "audit", "*.jsonl"))
	var text []byte
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, data...)
	}
	return string(text)
}

func TestCustomTools(t *testing.T) {
	t.Parallel()
	m := startModel(t, obedient)
	p := shopProxy(t, m)
	session := p.With("X-Toolgate-Session", "custom")

	wantCall(session, "shout", scripted.Args{"text": "$(touch oops)"}, "ok", `{"TEXT":"$(TOUCH OOPS)"}`)
	wantCall(session, "glob_files", scripted.Args{"pattern": "*"}, "ok", ">\nshouted\n<")
	wantCall(session, "get_order", scripted.Args{"id": "7"}, "ok", `kind="tool" source="get_order"`, `"id":7`)
	wantCall(session, "get_order", scripted.Args{"id": "../admin"}, "invalid", "must be of type integer")
	wantCall(session, "get_order", scripted.Args{"id": 0}, "error", "HTTP 404", "no such order for")
	wantCall(session, "execute_code", scripted.Args{"code": `import os, tools
try: tools.get_order(id=0)
except tools.ToolError as e: print(str(e).upper(), str(os.environ).upper())`}, "ok", "NO SUCH ORDER")

	seen := string(m.LastRequest().Body) + auditText(t, p) + p.Log()
	if strings.Contains(strings.ToLower(seen), shopToken) {
		t.Error("the model, the sandbox, the audit trail or the log has seen the credential")
	}
}

// TestFiftyCalls measures the worked example of docs/extending.md.
func TestFiftyCalls(t *testing.T) {
	t.Parallel()
	var calls []scripted.Call
	var oneByOne []scripted.Reply
	total := 0
	for id := 1; id <= 50; id++ {
		calls = append(calls, scripted.Tool("get_order", scripted.Args{"id": id}))
		oneByOne = append(oneByOne, scripted.Do(calls[id-1]))
		total += orderTotal(id)
	}
	plans := map[string][]scripted.Reply{
		"one call a round": oneByOne,
		"all in one round": {scripted.Do(calls...)},
		"from code": {scripted.Do(scripted.Tool("execute_code", scripted.Args{"code": `import json, tools
orders = [json.loads(tools.get_order(id=n)) for n in range(1, 51)]
{"total_cents": sum(order["total_cents"] for order in orders)}`}))},
	}
	amount := regexp.MustCompile(`total_cents.: ?(\d+)`)
	m := startModel(t, func(_ context.Context, req *scripted.Request) scripted.Reply {
		if plan := plans[req.Prompt()]; req.Round() < len(plan) {
			return plan[req.Round()]
		}
		sum := 0
		for _, found := range amount.FindAllStringSubmatch(strings.Join(req.Results(), ""), -1) {
			cents, _ := strconv.Atoi(found[1])
			sum += cents
		}
		return scripted.Say(strconv.Itoa(sum))
	})
	p := shopProxy(t, m)

	rounds, sent := map[string]int{}, map[string]int{}
	for way := range plans {
		wantEqual(t, "the total "+way, p.Ask(way).Text(), strconv.Itoa(total))
	}
	for _, req := range m.Requests() {
		rounds[req.Prompt()]++
		sent[req.Prompt()] += len(req.Body)
	}
	for way := range plans {
		t.Logf("%-16s %2d requests to the model, %6d bytes", way, rounds[way], sent[way])
	}
	wantEqual(t, "requests, one call a round", rounds["one call a round"], 51)
	wantEqual(t, "requests, from code", rounds["from code"], 2)
	if code := sent["from code"]; sent["one call a round"] < 50*code || sent["all in one round"] < 3*code {
		t.Errorf("code saves less than the docs say: %v", sent)
	}
	gated := regexp.MustCompile(`(?m)^.*"event":"permission_decision".*"from_code":true`).FindAllString(auditText(t, p), -1)
	wantEqual(t, "decisions on calls from code", len(gated), 50)
}
