package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"toolgate/internal/testenv/sandboxenv"
)

func TestCommandsButServeReadTheEnvFileBesideTheConfig(t *testing.T) {
	t.Parallel()
	sandboxenv.NeedNative(t)
	p := newProxy(t, setup{Config: `sandbox: {env: {ALL: "${BARE}|${SINGLE}|${DOUBLE}|${GIVEN}|${EMPTY}"}}`, Env: []string{"GIVEN=by the caller"}})
	env := "\uFEFFBARE= pa$$word # kept \r\n# BARE=no\nexport SINGLE='a \"b\"\nX=c'\r\nDOUBLE=\"\\\"d\\\" $e\"\nGIVEN=by the file\nEMPTY=\nnonsense\n" +
		"OPENAI_BASE_URL=" + startModel(t, greets).URL
	if err := os.WriteFile(filepath.Join(filepath.Dir(p.ConfigFile), ".env"), []byte(env), 0o600); err != nil {
		t.Fatal(err)
	}
	out, _ := p.Run("sandbox", "exec", "--config", p.ConfigFile, `echo "$ALL"`)
	wantContains(t, out, "pa$$word # kept|a \"b\"\nX=c|\"d\" $e|by the caller|\n")

	out, status := p.Run("doctor", "--config", p.ConfigFile)
	wantEqual(t, "doctor's status", status, 0)
	wantContains(t, out, "Taking 5 variables from", "ok    upstream")

	out, status = p.Run("serve", "--config", p.ConfigFile)
	wantEqual(t, "serve's status", status, 2)
	wantContains(t, out, "which is not set")
}
