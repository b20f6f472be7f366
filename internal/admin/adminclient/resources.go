package adminclient

import (
	"time"

	"toolgate/internal/account"
	"toolgate/sandbox"
)

// Key is a key as the admin API shows it.
type Key struct {
	Name      string            `json:"name"`
	Secret    string            `json:"key,omitempty"` // only when it is new
	Source    string            `json:"source"`        // file or api
	Profile   string            `json:"profile,omitempty"`
	Team      string            `json:"team,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	CreatedAt time.Time         `json:"created_at,omitzero"`
	ExpiresAt time.Time         `json:"expires_at,omitzero"`
	Paused    bool              `json:"paused"`
	Problem   string            `json:"problem,omitempty"` // why it cannot be used
	Budgets   []account.Balance `json:"budgets"`
	Fields    map[string]any    `json:"fields,omitempty"` // what was set through the API
}

// Team is a team as the admin API shows it.
type Team struct {
	Name      string            `json:"name"`
	Parent    string            `json:"parent,omitempty"`
	Source    string            `json:"source"` // file or api
	Keys      int               `json:"keys"`   // how many it has, apart from those of the teams below it
	CreatedAt time.Time         `json:"created_at,omitzero"`
	Problem   string            `json:"problem,omitempty"` // why its keys cannot be used
	Budgets   []account.Balance `json:"budgets"`
	Fields    map[string]any    `json:"fields,omitempty"` // what was set through the API
}

// Sandboxes is the state of one replica's pool.
type Sandboxes struct {
	Backend   string   `json:"backend"`
	Isolation string   `json:"isolation"`
	LimitedBy string   `json:"limited_by"`
	Warnings  []string `json:"warnings,omitempty"`
	sandbox.Stats
}
