package secret

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
)

// Tokens are put together here so that no scanner takes this file for a leak.
var (
	noise   = strings.Repeat("aB3dE5gH7j", 4)
	pemBody = "\n" + noise + "\n" + noise + "==\n"
)

func pem(edge, label string) string { return "-----" + edge + " " + label + "-----" }

func TestMask(t *testing.T) {
	m := NewMasker([]string{"correct horse/battery", `quo"ted-secret`, "abcdefgh12", "efgh12345678", "short"})
	for text, want := range map[string]string{
		"a correct horse/battery b":         "a # b",
		"?q=correct+horse%2Fbattery&":       "?q=#&",
		`{"k":"quo\"ted-secret"}`:           `{"k":"#"}`,
		"abcdefgh12abcdefgh12":              "##",
		"<abcdefgh12345678>":                "<#>",
		"KEY=sk-proj-" + noise + "\n":       "KEY=#\n",
		`"a\nghp_` + noise + `"`:            `"a\n#"`,
		"Bearer%20tg-" + noise:              "Bearer%20#",
		"AKIA" + strings.Repeat("Q", 16):    "#",
		"xoxb-1234-" + noise + ", and":      "#, and",
		"eyJhbGci" + noise + ".e30.c2ln ok": "# ok",

		base64.StdEncoding.EncodeToString([]byte("correct horse/battery\n")): "#Cg==",

		"a\n" + pem("BEGIN", "RSA PRIVATE KEY") + "\nProc-Type: 4" + pemBody + pem("END", "RSA PRIVATE KEY") + "\nb": "a\n#\nb",
		pem("BEGIN", "OPENSSH PRIVATE KEY") + pemBody + "[cut]":                                                      "#[cut]",
	} {
		got, count := m.Mask(text)
		if got != strings.ReplaceAll(want, "#", Placeholder) || count != strings.Count(want, "#") {
			t.Errorf("%q: got %q with count %d, want %q", text, got, count, want)
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	m := NewMasker([]string{"short", ""})
	for _, text := range []string{
		"", "a short note", "task-" + noise, "sk-learn-tutorial-for-beginners-part-2", "npm_config_registry hf_hub_download",
		"commit 3f786850e387550fdab836ed7e6dc881de23001b", "ASIAN markets",
		pem("BEGIN", "CERTIFICATE") + pemBody + pem("END", "CERTIFICATE"),
		`if line == "` + pem("BEGIN", "PRIVATE KEY") + `" {`,
	} {
		if got, count := m.Mask(text); got != text || count != 0 {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func manySecrets(n int) []string {
	secrets := make([]string, n)
	for i := range secrets {
		secrets[i] = fmt.Sprintf("team-key-%d-production", i)
	}
	return secrets
}

func TestReplaceWithManySecrets(t *testing.T) {
	m := NewMasker([]string{"the-old-secret"})
	secrets := manySecrets(10_000)
	m.Replace(secrets)
	got, count := m.Mask(strings.Join(secrets, "") + "the-old-secret")
	if count != len(secrets) || strings.ReplaceAll(got, Placeholder, "") != "the-old-secret" {
		t.Errorf("masked %d of %d", count, len(secrets))
	}
}

func TestHandlerMasksEveryPart(t *testing.T) {
	const secret = "hunter2-hunter2"
	var out bytes.Buffer
	log := slog.New(Handler(slog.NewJSONHandler(&out, nil), NewMasker([]string{secret})))
	log.With("bound", secret).WithGroup("g").Info("saw "+secret, "error", errors.New(secret), "bytes", []byte(secret),
		slog.Group("inner", "list", []string{secret}), "count", 3)
	if got := out.String(); strings.Count(got, Placeholder) != 5 || !strings.Contains(got, `"count":3`) {
		t.Errorf("logged %s", got)
	}
}

func TestVariables(t *testing.T) {
	got := Variables([]string{"PATH=/bin", "GH_TOKEN=a", "db_password=b", "STRIPE_KEY=c", "EMPTY_SECRET=", "MAX_TOKENS=5", "KEYBOARD=us"})
	if want := []string{"GH_TOKEN", "STRIPE_KEY", "db_password"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkMask(b *testing.B) {
	text := strings.Repeat("drwxr-xr-x 2 app app 4096 Jan  1 00:00 some/path/to/a/source_file.go\n", 500)
	for _, n := range []int{1, 10_000} {
		b.Run(fmt.Sprint(n, " secrets"), func(b *testing.B) {
			m := NewMasker(manySecrets(n))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				m.Mask(text)
			}
		})
	}
}
