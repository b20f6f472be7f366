package main

import "fmt"

var boards = []board{traffic, spend, tools}

// These narrow a query to what the viewer has picked.
const (
	byModel       = `model=~"$model"`
	byKeyAndModel = `key=~"$key", model=~"$model"`
)

var traffic = board{
	name: "traffic", title: "Traffic and latency", filters: []string{"key", "model"},
	panels: []panel{
		number("Requests per second", "reqps", rate("", "requests_total", byKeyAndModel)),
		number("Failing", "percentunit", share("requests_total", byKeyAndModel, `status=~"5..|424"`)).warnAt(0.01, 0.05).
			about("Requests that failed through no fault of the client: status 5xx, or 424 after a tool had run."),
		number("In flight", "short", `sum(toolgate_requests_in_flight)`),
		number("Replicas that reach the store", "short", `sum(toolgate_store_up)`),

		graph("Requests by status", "reqps", query{rate("status", "requests_total", byKeyAndModel), "{{status}}"}).stacked().
			about("402 is an exhausted budget. 429 is a rate limit, the proxy's or an upstream's."),
		graph("Requests by key", "reqps", query{top(rate("key", "requests_total", byKeyAndModel)), "{{key}}"}).stacked(),
		graph("Request duration", "s", percentiles("request_duration_seconds", byModel)...).about("All rounds and tools included. For all keys."),
		graph("Time to first token", "s", percentiles("time_to_first_token_seconds", byModel)...).about("Streams only. For all keys."),
		graph("Upstream calls", "reqps", query{rate("upstream, outcome", "upstream_calls_total", byModel), "{{upstream}} {{outcome}}"}).stacked(),
		graph("Upstream duration, 95th percentile", "s",
			query{quantile(0.95, "upstream, model", "upstream_duration_seconds", byModel), "{{upstream}} {{model}}"}),
	},
}

var spend = board{
	name: "spend", title: "Spend and budgets", filters: []string{"key", "model"},
	panels: []panel{
		number("Spent", "currencyUSD", total("", "cost_usd_total", byKeyAndModel)).
			about("In the chosen time range, as Prometheus estimates it. /admin/usage has the exact figures."),
		number("Spend per hour", "currencyUSD", "3600 * "+rate("", "cost_usd_total", byKeyAndModel)),
		number("Input read from the cache", "percentunit", share("tokens_total", byKeyAndModel+`, type=~"input|cached_input"`, `type="cached_input"`)),
		number("Fullest budget", "percentunit", `max(toolgate_budget_used_ratio{key=~"$key", unit!="requests"})`).warnAt(0.75, 0.9),

		bars("Budgets used", "percentunit", query{top(budgetsUsed), budgetLegend}).warnAt(0.75, 0.9).
			about("The keys' own budgets in their current windows. Budgets for each user are not shown."),
		graph("Budgets over time", "percentunit", query{top(budgetsUsed), budgetLegend}),
		bars("Spent by key", "currencyUSD", query{top(total("key", "cost_usd_total", byKeyAndModel)), "{{key}}"}),
		bars("Spent by model", "currencyUSD", query{top(total("model", "cost_usd_total", byKeyAndModel)), "{{model}}"}),
		bars("Teams' budgets used", "percentunit", query{top(`max by (team, unit, per) (toolgate_team_budget_used_ratio)`), "{{team}}: {{unit}} / {{per}}"}).
			warnAt(0.75, 0.9).about("For all keys and models."),
		bars("Spent by team", "currencyUSD", query{top(total("team", "team_cost_usd_total", "")), "{{team}}"}).
			about("A team's spend includes that of the teams below it, so the bars do not add up. For all keys and models."),
		graph("Spend per hour by key", "currencyUSD", query{top("3600 * " + rate("key", "cost_usd_total", byKeyAndModel)), "{{key}}"}).stacked(),
		graph("Tokens per second", "short", query{rate("type", "tokens_total", byKeyAndModel), "{{type}}"}).stacked(),
	},
}

const (
	budgetsUsed  = `max by (key, unit, per) (toolgate_budget_used_ratio{key=~"$key"})`
	budgetLegend = "{{key}}: {{unit}} / {{per}}"
)

var tools = board{
	name: "tools", title: "Tools, policy and sandboxes",
	panels: []panel{
		number("Tool calls", "short", total("", "tool_calls_total", "")).about("In the chosen time range."),
		number("Denied", "percentunit", share("tool_calls_total", "", `outcome="denied"`)),
		number("Approvals waiting", "short", `max(toolgate_approvals_pending)`).warnAt(1, 10),
		number("Warm sandboxes", "short", `sum(toolgate_sandboxes{state="warm"})`),

		graph("Calls by tool", "ops", query{top(rate("tool", "tool_calls_total", "")), "{{tool}}"}).stacked(),
		graph("Calls by outcome", "ops", query{rate("outcome", "tool_calls_total", ""), "{{outcome}}"}).stacked(),
		graph("Tool duration, 95th percentile", "s", query{quantile(0.95, "tool", "tool_duration_seconds", ""), "{{tool}}"}),
		graph("Policy verdicts", "ops", query{rate("verdict", "policy_decisions_total", ""), "{{verdict}}"}).stacked(),
		graph("Sandboxes", "short",
			query{`sum by (state) (toolgate_sandboxes)`, "{{state}}"},
			query{`sum(toolgate_sandbox_queue_length)`, "sessions waiting"}),
		graph("Wait for a sandbox, 95th percentile", "s", query{quantile(0.95, "source", "sandbox_acquire_seconds", ""), "{{source}}"}),
		graph("Tool rounds per request", "short", percentiles("iterations", "")...),
		graph("Interventions", "ops",
			query{rate("reason", "stops_total", ""), "stopped: {{reason}}"},
			query{rate("", "context_trims_total", ""), "history trimmed"},
			query{rate("model", "tools_withdrawn_total", ""), "tools withdrawn: {{model}}"}),
	},
}

func sum(by, of string) string {
	if by == "" {
		return "sum(" + of + ")"
	}
	return fmt.Sprintf("sum by (%s) (%s)", by, of)
}

func series(metric, filter string) string {
	if filter == "" {
		return "toolgate_" + metric
	}
	return fmt.Sprintf("toolgate_%s{%s}", metric, filter)
}

func rate(by, metric, filter string) string {
	return sum(by, fmt.Sprintf("rate(%s[$__rate_interval])", series(metric, filter)))
}

func total(by, metric, filter string) string {
	return sum(by, fmt.Sprintf("increase(%s[$__range])", series(metric, filter)))
}

// share is the part of a counter that also matches part.
func share(metric, filter, part string) string {
	if filter != "" {
		part = filter + ", " + part
	}
	return total("", metric, part) + " / " + total("", metric, filter)
}

// top keeps a panel readable with thousands of keys.
func top(expr string) string { return "topk(15, " + expr + ")" }

func quantile(q float64, by, metric, filter string) string {
	if by != "" {
		by = ", " + by
	}
	return fmt.Sprintf("histogram_quantile(%v, %s)", q, rate("le"+by, metric+"_bucket", filter))
}

func percentiles(metric, filter string) []query {
	return []query{
		{quantile(0.5, "", metric, filter), "median"},
		{quantile(0.95, "", metric, filter), "95th percentile"},
		{quantile(0.99, "", metric, filter), "99th percentile"},
	}
}
