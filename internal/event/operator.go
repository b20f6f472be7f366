package event

// Config says which settings came into force, at start or on a reload.
type Config struct {
	Version string `json:"version"`
	File    string `json:"file,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	Sandbox string `json:"sandbox"`
	Reload  bool   `json:"reload,omitempty"`
}

// AdminAction is something that an operator did or read through the admin API.
type AdminAction struct {
	Action string `json:"action"`
	Target string `json:"target,omitempty"`
	Detail string `json:"detail,omitempty"`
	Actor  string `json:"actor,omitempty"` // the name of the token
	Role   string `json:"role,omitempty"`
	Remote string `json:"remote,omitempty"`
}

func (Config) Name() string      { return "config" }
func (AdminAction) Name() string { return "admin_action" }
