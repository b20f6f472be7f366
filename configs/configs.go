// Package configs holds example settings, and the monitoring set-up that
// compose.yaml uses.
package configs

import _ "embed"

// Starter is the commented config that toolgate init writes. It needs
// TEAM_KEY in the environment.
//
//go:embed toolgate.yaml
var Starter string
