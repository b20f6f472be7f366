package e2e

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// agentCommand prepares a coding agent (claude, codex or opencode) in a new folder, with an
// empty home, and with all switched off that would talk to anything but its model.
func agentCommand(t testing.TB, agent string, args ...string) *exec.Cmd {
	t.Helper()
	// No package's install script is run, so two are found where their platform's package has them.
	platform := "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	path := map[string]string{
		"claude":   "@anthropic-ai/claude-code-" + platform + "/claude",
		"codex":    ".bin/codex",
		"opencode": "opencode-" + platform + "/bin/opencode",
	}[agent]
	cmd := exec.CommandContext(t.Context(), installed(t, "agents/node_modules/"+path), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "PWD=" + cmd.Dir,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	}
	return cmd
}
