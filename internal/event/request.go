package event

import "time"

// RequestStart opens an authenticated request that may reach an upstream.
type RequestStart struct {
	Route       string
	Traceparent string
	Tracestate  string
}

// RequestEnd closes every API request but the health checks.
type RequestEnd struct {
	Started    bool // it had a RequestStart, unlike one that was refused at the door
	Route      string
	Model      string // as the client named it
	Served     bool   // an upstream answered for Model, so the name is a real one
	Status     int
	Code       string // the error's code, also on a stream that had begun
	Cause      error  // for the log; the client may have been told less
	Stream     bool
	Duration   time.Duration
	FirstToken time.Duration // zero if no text was streamed
	Iterations int
	ToolCalls  int
	Tokens     Tokens
	CostUSD    float64
	Unpriced   bool // some call's cost is unknown
	Stopped    string
}

// Tokens counts tokens by type. CachedInput and CacheWrite are parts of Input, and Reasoning of Output.
type Tokens struct {
	Input       int64 `json:"input"`
	CachedInput int64 `json:"cached_input"`
	CacheWrite  int64 `json:"cache_write,omitempty"`
	Output      int64 `json:"output"`
	Reasoning   int64 `json:"reasoning"`
}

// Prices are US dollars per million tokens.
type Prices struct {
	Input       float64 `json:"input"`
	CachedInput float64 `json:"cached_input"`
	CacheWrite  float64 `json:"cache_write,omitempty"`
	Output      float64 `json:"output"`
}

// LLMCall is one attempt at an upstream. It alone explains a line of the bill.
type LLMCall struct {
	Operation       string        `json:"operation"` // chat or embeddings
	Upstream        string        `json:"upstream"`
	UpstreamRequest string        `json:"upstream_request,omitempty"`
	Model           string        `json:"model"`
	Round           int           `json:"round"`
	Tokens          Tokens        `json:"tokens"`
	Prices          Prices        `json:"usd_per_mtok"`
	CostUSD         float64       `json:"cost_usd"`
	Estimated       bool          `json:"estimated"`
	Unpriced        bool          `json:"unpriced,omitempty"` // its price is unknown, so CostUSD is not what it cost
	ServiceTier     string        `json:"service_tier,omitempty"`
	ToolsHash       string        `json:"tools_sha256,omitempty"`
	Finish          string        `json:"finish_reason,omitempty"`
	Duration        time.Duration `json:"-"`
	Outcome         string        `json:"outcome"` // ok, refused, error, timeout or cancelled
	Error           string        `json:"error,omitempty"`
}

// Name tells a failed attempt, which may have cost money all the same, from a good one.
func (c LLMCall) Name() string {
	if c.Outcome != "ok" {
		return "llm_call_error"
	}
	return "llm_call"
}

// ToolsWithdrawn says that an upstream refused tools and answered without them.
type ToolsWithdrawn struct {
	Upstream string
	Model    string
}

// ContextTrim says that history was shortened to fit the window.
type ContextTrim struct {
	TokensBefore int `json:"tokens_before"`
	TokensAfter  int `json:"tokens_after"`
	Shrunk       int `json:"results_shrunk"`
	Dropped      int `json:"messages_dropped"`
}

// LoopDetected says that a loop guard warned the model, or stopped it.
type LoopDetected struct {
	Detail  string `json:"detail"`
	Stopped bool   `json:"stopped"`
}

// IterationCapHit says that a run reached its limit of rounds or of tool calls.
type IterationCapHit struct {
	Limit string `json:"limit"` // iterations or session_tool_calls
	Value int    `json:"value"`
}

// CostLimitHit says that a budget or the session's limit on money ended a run.
type CostLimitHit struct {
	Detail string `json:"detail"`
}

func (RequestStart) Name() string    { return "" }
func (RequestEnd) Name() string      { return "" }
func (ToolsWithdrawn) Name() string  { return "" }
func (ContextTrim) Name() string     { return "context_trim" }
func (LoopDetected) Name() string    { return "loop_detected" }
func (IterationCapHit) Name() string { return "iteration_cap_hit" }
func (CostLimitHit) Name() string    { return "cost_limit_hit" }
