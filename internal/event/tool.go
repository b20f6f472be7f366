package event

import "time"

// Call identifies a tool call in the events about it.
type Call struct {
	ID       string `json:"call"`
	Tool     string `json:"tool"`
	Known    bool   `json:"-"`                   // the tool is on offer, so its name is a real one
	FromCode bool   `json:"from_code,omitempty"` // made by sandboxed code, not by the model
}

// ValidationError says that a call was malformed and did not reach the gate.
type ValidationError struct {
	Call
	Arguments string `json:"arguments"`
	Fault     string `json:"fault"`
}

// PermissionDecision is the gate's verdict. No tool runs before it is recorded.
type PermissionDecision struct {
	Call
	Arguments string `json:"arguments"`
	Verdict   string `json:"verdict"` // allow, ask or deny
	Reason    string `json:"reason,omitempty"`
}

// Approval is a question to a person, or the answer to it.
type Approval struct {
	Call
	Approver string `json:"approver"` // user, operator or none
	Decision string `json:"decision"` // asked, approved, denied or timeout
}

// IntentDrift says that a call touches something sensitive that nobody asked for.
type IntentDrift struct {
	Call
	Subject string `json:"subject"`
}

// ToolStart says that a call has passed the gate and begins to run.
type ToolStart struct {
	Call
	Arguments string
}

// ToolResult ends every call, whatever its outcome.
type ToolResult struct {
	Call
	Outcome    string        `json:"outcome"` // ok, error, invalid, denied or timeout
	ExitStatus *int          `json:"exit_status,omitempty"`
	Duration   time.Duration `json:"-"`
	Sandbox    string        `json:"sandbox,omitempty"`
	Warm       bool          `json:"warm,omitempty"`
	Result     string        `json:"result"`
}

// ToolTimeout says that a call was killed at its time limit.
type ToolTimeout struct {
	Call
	Duration time.Duration `json:"-"`
}

// SecretRedacted says that secrets were masked in a call's result.
type SecretRedacted struct {
	Call
	Count int `json:"count"`
}

// Egress is one connection that sandboxed code asked for.
type Egress struct {
	Host    string `json:"host"`
	Verdict string `json:"verdict"` // allow or deny
	Reason  string `json:"reason,omitempty"`
}

func (ValidationError) Name() string    { return "validation_error" }
func (PermissionDecision) Name() string { return "permission_decision" }
func (Approval) Name() string           { return "approval" }
func (IntentDrift) Name() string        { return "intent_drift_suspected" }
func (ToolStart) Name() string          { return "" }
func (ToolResult) Name() string         { return "tool_result" }
func (ToolTimeout) Name() string        { return "tool_timeout" }
func (SecretRedacted) Name() string     { return "secret_redacted" }
func (Egress) Name() string             { return "egress" }
