// Package metrics turns events into Prometheus metrics.
//
// Counters and histograms are those of one process, to be summed over replicas.
// Gauges of shared state are read from the store at each scrape, so that every
// replica reports the same. No client or model can make up a label's value.
package metrics

import (
	"context"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"toolgate/internal/config"
	"toolgate/internal/event"
)

const namespace = "toolgate"

// Metrics is an [event.Sink].
type Metrics struct {
	registry *prometheus.Registry
	models   servedModels
	teamsOf  func(key string) []config.Team // may be nil

	requests, upstreamCalls, tokens, cost, toolCalls *prometheus.CounterVec
	stops, withdrawn, decisions, teamCost, unpriced  *prometheus.CounterVec
	trims                                            prometheus.Counter
	inFlight                                         prometheus.Gauge

	requestTime, firstToken, upstreamTime, toolTime, acquireTime *prometheus.HistogramVec
	iterations                                                   prometheus.Observer
}

// Buckets, in seconds but for the last.
var (
	modelBuckets     = []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 20, 40, 80, 160, 600, 1800}
	sandboxBuckets   = []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 120, 600}
	iterationBuckets = []float64{0, 1, 2, 3, 5, 8, 13, 20, 40, 80}
)

// New returns metrics in a registry of their own, with those of the Go runtime.
func New(o Options) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), gauges{o})
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		c := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
		registry.MustRegister(c)
		return c
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels)
		registry.MustRegister(h)
		return h
	}
	m := &Metrics{
		registry: registry,
		teamsOf:  o.TeamsOf,

		requests:      counter("requests_total", "API requests that have ended.", "key", "status", "model"),
		upstreamCalls: counter("upstream_calls_total", "Attempts at an upstream, retries included.", "upstream", "model", "outcome"),
		tokens:        counter("tokens_total", "Tokens used. The types do not overlap.", "key", "model", "type"),
		cost:          counter("cost_usd_total", "US dollars spent.", "key", "model"),
		unpriced:      counter("unpriced_calls_total", "Calls whose cost is unknown, and so is missing from cost_usd_total.", "key", "model"),
		teamCost:      counter("team_cost_usd_total", "US dollars spent in a team and in those below it.", "team"),
		toolCalls:     counter("tool_calls_total", "Calls to the proxy's tools.", "tool", "outcome"),
		stops:         counter("stops_total", "Runs that the proxy stopped or paused.", "reason"),
		withdrawn:     counter("tools_withdrawn_total", "Answers given without tools because the upstream refused them.", "upstream", "model"),
		decisions:     counter("policy_decisions_total", "The policy's verdicts on tool calls.", "tool", "verdict"),
		trims:         counter("context_trims_total", "Times that a history was trimmed to fit the window.").WithLabelValues(),
		inFlight:      prometheus.NewGauge(prometheus.GaugeOpts{Namespace: namespace, Name: "requests_in_flight", Help: "Authenticated requests being served."}),

		requestTime:  histogram("request_duration_seconds", "Time to serve a request for a model, all rounds included.", modelBuckets, "model"),
		firstToken:   histogram("time_to_first_token_seconds", "Time until a stream's first text.", modelBuckets, "model"),
		upstreamTime: histogram("upstream_duration_seconds", "Time of one attempt at an upstream.", modelBuckets, "upstream", "model"),
		toolTime:     histogram("tool_duration_seconds", "Time that a tool ran.", sandboxBuckets, "tool"),
		acquireTime:  histogram("sandbox_acquire_seconds", "Time that a session waited for a sandbox.", sandboxBuckets, "source"),
		iterations:   histogram("iterations", "Tool rounds in a request that a model served.", iterationBuckets).WithLabelValues(),
	}
	registry.MustRegister(m.inFlight)

	// rate() misses a series' first step, so the rare ones start at zero.
	for _, reason := range []string{"iterations", "tool_calls", "budget", "loop", "timeout", "aborted", "approval", "question"} {
		m.stops.WithLabelValues(reason)
	}
	for _, source := range []string{"warm", "cold", "restored"} {
		m.acquireTime.WithLabelValues(source)
	}
	return m
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, ErrorHandling: promhttp.ContinueOnError})
}

// Emit counts e. It never fails.
func (m *Metrics) Emit(_ context.Context, scope event.Scope, e event.Event) error {
	switch e := e.(type) {
	case event.RequestStart:
		m.inFlight.Inc()
	case event.RequestEnd:
		m.requestEnded(scope, e)
	case event.LLMCall:
		m.modelCalled(keyLabel(scope.Key), e)
		m.teamsSpent(scope.Key, e.CostUSD)
	case event.ToolsWithdrawn:
		m.withdrawn.WithLabelValues(e.Upstream, m.models.label(e.Model, true)).Inc()
	case event.ContextTrim:
		m.trims.Inc()
	case event.PermissionDecision:
		m.decisions.WithLabelValues(toolLabel(e.Call), e.Verdict).Inc()
	case event.ToolResult:
		m.toolCalls.WithLabelValues(toolLabel(e.Call), e.Outcome).Inc()
		if e.Duration > 0 {
			m.toolTime.WithLabelValues(toolLabel(e.Call)).Observe(e.Duration.Seconds())
		}
	case event.SandboxAcquired:
		m.acquireTime.WithLabelValues(e.Source).Observe(e.Duration.Seconds())
	}
	return nil
}

func (m *Metrics) requestEnded(scope event.Scope, e event.RequestEnd) {
	if e.Started {
		m.inFlight.Dec()
	}
	model := m.models.label(e.Model, e.Served)
	m.requests.WithLabelValues(keyLabel(scope.Key), strconv.Itoa(e.Status), model).Inc()
	if e.Model != "" {
		m.requestTime.WithLabelValues(model).Observe(e.Duration.Seconds())
	}
	if e.FirstToken > 0 {
		m.firstToken.WithLabelValues(model).Observe(e.FirstToken.Seconds())
	}
	if e.Served {
		m.iterations.Observe(float64(e.Iterations))
	}
	if e.Stopped != "" {
		m.stops.WithLabelValues(e.Stopped).Inc()
	}
}

func (m *Metrics) teamsSpent(key string, usd float64) {
	if m.teamsOf == nil {
		return
	}
	for _, team := range m.teamsOf(key) {
		m.teamCost.WithLabelValues(team.Name).Add(max(usd, 0))
	}
}

func (m *Metrics) modelCalled(key string, e event.LLMCall) {
	model := m.models.label(e.Model, e.Outcome == "ok")
	m.upstreamCalls.WithLabelValues(e.Upstream, model, e.Outcome).Inc()
	m.upstreamTime.WithLabelValues(e.Upstream, model).Observe(e.Duration.Seconds())
	m.cost.WithLabelValues(key, model).Add(max(e.CostUSD, 0))
	if e.Unpriced {
		m.unpriced.WithLabelValues(key, model).Inc()
	}

	count := func(kind string, tokens int64) {
		if tokens > 0 {
			m.tokens.WithLabelValues(key, model, kind).Add(float64(tokens))
		}
	}
	count("input", e.Tokens.Input-e.Tokens.CachedInput)
	count("cached_input", e.Tokens.CachedInput)
	count("output", e.Tokens.Output-e.Tokens.Reasoning)
	count("reasoning", e.Tokens.Reasoning)
}
