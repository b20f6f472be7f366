package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func source(t testing.TB, text string, environ ...string) Source {
	t.Helper()
	file := filepath.Join(t.TempDir(), "toolgate.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Source{File: file, Environ: append(environ, "HOME=/home/test")}
}

func mustLoad(t testing.TB, s Source) *Config {
	t.Helper()
	c, err := Load(s)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func load(t testing.TB, text string, environ ...string) *Config {
	t.Helper()
	return mustLoad(t, source(t, text, environ...))
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAnEmptyFileGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "sandbox:\nkeys:\nprofiles:\n  default:\n"} {
		got, want := load(t, text), Default()
		want.Upstreams, want.DataDir, want.File, want.SHA256 = got.Upstreams, got.DataDir, got.File, got.SHA256
		equal(t, got, want)
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	s := source(t, `
listen: 127.0.0.1:1
redis: ${NEVER_READ}
sandbox: {pool_size: 1, max: 9, env: {A: file, a.b: dotted}}
upstreams: [{name: main, base_url: "http://a.test/v1"}]
keys: [{name: a, key: "${TOOLGATE_MY_KEY}"}]`,
		"TOOLGATE_LISTEN=127.0.0.1:2", "TOOLGATE_REDIS=", "TOOLGATE_SANDBOX__POOL_SIZE=8\r", "TOOLGATE_SANDBOX__ENV__PIP_NO_INPUT=1",
		"TOOLGATE_UPSTREAMS__0__API_KEY=${kept}", "TOOLGATE_PROFILES__DEFAULT__TOOLS=web, files", "TOOLGATE_KEYS__0__BUDGETS=[{usd: 2, per: day}]",
		"TOOLGATE_MY_KEY=k", "TOOLGATE_CONFIG=x", "TOOLGATE_SERVICE_HOST=x", "TOOLGATE_PORT_8686_TCP=x")
	s.Flags.Listen = "127.0.0.1:3"
	c := mustLoad(t, s)
	equal(t, c.Listen, "127.0.0.1:3")
	equal(t, []int{c.Sandbox.PoolSize, c.Sandbox.Max}, []int{8, 9})
	equal(t, c.Sandbox.Env, map[string]string{"A": "file", "a.b": "dotted", "PIP_NO_INPUT": "1"})
	equal(t, []string{c.Upstreams[0].Name, c.Upstreams[0].APIKey}, []string{"main", "${kept}"})
	equal(t, c.Keys[0].Profile.Tools, []string{"web", "files"})
	equal(t, c.Keys[0].Profile.Budgets, []Budget{{USD: 2, Per: "day"}})
}

func TestValuesAreReadAsTheyWereTyped(t *testing.T) {
	c := load(t, `
sandbox:
  pool_size: ${N}
  env: {OCTAL: 0123, VERSION: 1.10, COUNTRY: no, DATE: 2024-10-21, TRICKY: "${TRICKY}", LITERAL: "$${N} $N"}
custom_tools:
  - name: t
    command: echo
    parameters: {properties: {n: {minimum: 1, enum: [1, "1", true, null, x]}}, required: []}`, "N=010", "TRICKY=a: [b # ${N}")
	equal(t, c.Sandbox.PoolSize, 10)
	equal(t, c.Sandbox.Env, map[string]string{"OCTAL": "0123", "VERSION": "1.10", "COUNTRY": "no", "DATE": "2024-10-21", "TRICKY": "a: [b # ${N}", "LITERAL": "${N} $N"})
	equal(t, c.CustomTools[0].Parameters, map[string]any{
		"properties": map[string]any{"n": map[string]any{"minimum": 1.0, "enum": []any{1.0, "1", true, nil, "x"}}}, "required": []any{}})
}

func TestSizesAndDurationsHaveSeveralSpellings(t *testing.T) {
	for _, text := range []string{"512MiB", "512m", "512 MB", "512Mi", "0.5g", "536870912"} {
		equal(t, load(t, "max_request_size: "+text).MaxRequestSize, 512*MiB)
	}
	for _, text := range []string{"1.5d", "1d12h", "36h", "129600s"} {
		equal(t, load(t, "shutdown_timeout: "+text).ShutdownTimeout, 36*time.Hour)
	}
}

func TestFilesFromWindowsLoad(t *testing.T) {
	const text = "profiles:\r\n  default:\r\n    instructions: |\r\n      Grüße\r\n      again\r\n"
	files := []string{text, "\ufeff" + text}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, bom := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
			files = append(files, encoded)
		}
	}
	for _, file := range files {
		equal(t, load(t, file).Profile("default").Instructions, "Grüße\nagain\n")
	}
}

func TestAFileInUTF16MayUseAVariableThatIsNoSetting(t *testing.T) {
	file, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("admin:\n  token: ${TOOLGATE_MINE}")
	equal(t, load(t, file, "TOOLGATE_MINE=t").Admin.Token, "t")
}

func TestAVariableChangesOneItemOfAListAndKeepsTheRest(t *testing.T) {
	c := load(t, `upstreams: [{name: a, base_url: "http://a.test"}, {name: b, base_url: "http://b.test", headers: {X-A: file}, models: [m, n]}]`,
		"TOOLGATE_UPSTREAMS__1={timeout: 1s, headers: {X-B: whole}}", "TOOLGATE_UPSTREAMS__1__HEADERS__C=part", "TOOLGATE_UPSTREAMS__1__MODELS__1=o",
		"TOOLGATE_UPSTREAMS__2__BASE_URL=http://c.test")
	a, b, added := c.Upstreams[0], c.Upstreams[1], c.Upstreams[2]
	equal(t, []any{a.Name, a.Timeout, b.Name, b.Timeout, added.Name}, []any{"a", 2 * time.Minute, "b", time.Second, "c.test"})
	equal(t, b.Headers, map[string]string{"X-A": "file", "X-B": "whole", "C": "part"})
	equal(t, b.Models, []string{"m", "o"})
}

func TestKeysLayOverTheirProfileAndTheDefault(t *testing.T) {
	c := load(t, `
profiles:
  default:
    tools: [terminal, web]
    limits: {iterations: 5}
    tool_overrides: {run_bash: {timeout: 10m}}
  chat: {limits: {sandboxes: 2}}
keys:
  - &plain {name: plain, key: one, profile: chat}
  - <<: *plain
    name: own
    key: two
    expires_at: 2027-06-30
    tools: [files]
    tool_overrides: {run_bash: {description: mine}}`)
	plain, own := c.Keys[0], c.Keys[1]
	equal(t, plain.Profile == c.Profile("chat"), true)
	equal(t, plain.Profile.Tools, []string{"terminal", "web"})
	equal(t, plain.Profile.ToolOverrides["run_bash"], ToolOverride{Timeout: 10 * time.Minute})
	equal(t, own.SHA256, HashKey("two"))
	equal(t, own.ExpiresAt, time.Date(2027, 6, 30, 0, 0, 0, 0, time.UTC))
	equal(t, own.Profile.Tools, []string{"files"})
	equal(t, own.Profile.ToolOverrides["run_bash"], ToolOverride{"mine", 10 * time.Minute})
	equal(t, []any{own.Profile.Limits.Iterations, own.Profile.Limits.Sandboxes, own.Profile.Progress}, []any{5, 2, "reasoning"})
}

func TestModeAndApproverFollowTheOtherFields(t *testing.T) {
	for _, c := range []struct{ profile, key, want string }{
		{"", "", "auto none"},
		{"", "profile: chat", "auto user"},
		{"", "policy: {mode: accept_edits}", "accept_edits user"},
		{"", "workspace: {mount: /srv}", "ask user"},
		{"workspace: {mount: /srv}", "profile: debug", "ask user"},
		{"workspace: {mount: /srv}", "workspace: {read_only: true}", "auto none"},
		{"policy: {mode: auto}", "workspace: {mount: /srv}", "auto none"},
		{"policy: {approver: none}", "policy: {mode: ask}", "ask none"},
	} {
		policy := load(t, fmt.Sprintf("profiles: {default: {%s}}\nkeys: [{name: a, key: b, %s}]", c.profile, c.key)).Keys[0].Profile.Policy
		if got := policy.Mode + " " + policy.Approver; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestTheUpstreamComesFromFlagFileOrEnvironment(t *testing.T) {
	const key, base, file = "OPENAI_API_KEY=sk", "OPENAI_BASE_URL=", "upstreams: [{name: n, base_url: 'http://a.test/v1/', api_key: own}]"
	for _, c := range []struct {
		flag, file string
		environ    []string
		want       string
	}{
		{"", "", nil, "ollama http://127.0.0.1:11434/v1 "},
		{"", "", []string{key}, "openai https://api.openai.com/v1 sk"},
		{"", "", []string{key, base + "http://b.test/v1/"}, "b.test http://b.test/v1 sk"},
		{"", "", []string{key, base + "http://localhost:8686/v1"}, "openai https://api.openai.com/v1 sk"},
		{"", file, []string{key}, "n http://a.test/v1 own"},
		{"http://a.test/v1", file, nil, "n http://a.test/v1 own"},
		{"http://c.test/v1/chat/completions", file, []string{key}, "c.test http://c.test/v1 "},
		{"https://api.openai.com/v1/", "", []string{key}, "openai https://api.openai.com/v1 sk"},
	} {
		s := source(t, c.file, c.environ...)
		s.Flags.Upstream = c.flag
		u := mustLoad(t, s).Upstreams[0]
		equal(t, u.Name+" "+u.BaseURL+" "+u.APIKey, c.want)
	}
}

// Each case is a file, or a variable after "env ", then what the error says.
const faults = `
sandbox: {poolsize: 1}                       => sandbox.poolsize is not a setting; did you mean pool_size?
upstreams: [{url: x}]                        => upstreams[0].url is not a setting; did you mean base_url?
keys: [{name: a, key: b, budget: []}]        => keys[0].budget is not a setting; did you mean budgets?
profiles: {x: {policy: {aprover: user}}}     => profiles.x.policy.aprover is not a setting; did you mean approver?
env TOOLGATE_ADMIN_TOKEN=hunter2             => TOOLGATE_ADMIN_TOKEN is not a setting; did you mean admin.token?
env TOOLGATE_SANDBOX__MAX=none               => sandbox.max is "none"; write a plain number such as 20 or 0.5, with no unit and no commas (set by TOOLGATE_SANDBOX__MAX)
env TOOLGATE_KEYS__2__NAME=a                 => keys[0] is empty
redis: ${NOPE}                               => redis uses ${NOPE}, which is not set
redis: ${NOPE:-x}                            => not of the form ${NAME}
admin: {token: ${X}}                         => put "${NAME}" in quotes
profiles: {a: {instructions: "${DB_TOKEN}"}} => looks like a secret
profiles: {a: {models: [*]}}                 => begins with * in quotes
profiles: {a: {tools: web}}                  => profiles.a.tools must be a list
sandbox: {memory: lots}                      => sandbox.memory is "lots"; write a size such as 512MiB
sandbox: {memory: 512}                       => use at least 16MiB
sandbox: {memory_reserve: 1g}                => more than sandbox.memory
sandbox: {pool_size: -1}                     => use a value from 0 to 10000
sandbox: {pids: 20.5}                        => write a whole number
sandbox: {cpus: .nan}                        => write a plain number
sandbox: {backend: podman}                   => use auto, docker, native or kubernetes
sandbox: docker                              => sandbox must be a map
sessions: {ttl: 7}                           => with its unit
audit: {content: maybe}                      => write true or false
listen: 8686                                 => write a host and a port
listen: ":8686"                              => there are no keys
listen: 127.0.0.1:8687                       => both use port 8687
redis: hunter2@host                          => redis is not a Redis URL
upstreams: [{base_url: "localhost:11434"}]   => not an http or https URL
upstreams: [{base_url: "http://localhost:8686/v1"}]          => this proxy's own address
upstreams: [{base_url: "http://a.test", fallbacks: [b]}]     => upstreams[0].fallbacks[0] is "b"
upstreams: [{base_url: "http://a.test", api_key: "hunter2\nx"}] => cannot be sent in a header
keys: [{name: a}]                            => keys[0].key is missing
keys: [{name: a, key: "hunter2 x"}]          => no spaces
keys: [{name: a, key_sha256: hunter2}]       => 64 hex digits
keys: [{name: a/b, key: b}]                  => keys[0].name is "a/b"
keys: [{name: a, key: b}, {name: a, key: c}] => a second key named "a"
keys: [{name: a, key: hunter2}, {name: b, key: hunter2}]     => the same secret as the key "a"
keys: [{name: a, key: b, profile: chatt}]    => use agent, chat, debug, default, passthrough or research
keys: [{name: a, key: b, expires_at: 01/02/2027}]            => write a date such as
profiles: {a: {budgets: [{usd: 0, per: day}]}}               => profiles.a.budgets[0].usd is "0"
profiles: {a: {budgets: [{usd: 1}]}}                         => has no period
profiles: {a: {budgets: [{usd: 1, tokens: 1, per: day}]}}    => exactly one of
profiles: {a: {budgets: [{usd: 1, per: day}, {usd: 2, per: day}]}} => a second usd budget per day
mcp_servers: [{name: a}]                     => either a command or a url
custom_tools: [{name: a b, command: c}]      => custom_tools[0].name
{log: {}, log: {}}                           => line 1: log is given twice
keys: &a [*a]                                => too many or too deeply nested
[a]                                          => must hold settings`

func TestFaultsNameTheirPlaceAndCure(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(faults)) {
		text, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		s := source(t, text)
		if variable, ok := strings.CutPrefix(strings.TrimSpace(text), "env "); ok {
			s = source(t, "", variable)
		}
		_, err := Load(s)
		if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got  %v\n want %s", text, err, want)
		}
	}
}

func TestResolveKeyDoesNotReadTheEnvironment(t *testing.T) {
	key, err := load(t, "", "X=secret").ResolveKey(map[string]any{"name": "a", "key": "b", "instructions": "${X}", "limits": map[string]any{"iterations": 3.0}})
	if err != nil || key.Profile.Instructions != "${X}" || key.Profile.Limits.Iterations != 3 {
		t.Errorf("got %+v, %v", key.Profile, err)
	}
}

func TestSecretsAreFoundWhereverTheyAreWritten(t *testing.T) {
	c := load(t, `
redis: redis://:s1@127.0.0.1
admin: {token: s2}
sandbox: {env: {GIVEN: "${GIVEN_TOKEN}"}}
upstreams: [{base_url: "http://a.test", api_key: s3, headers: {X-Title: public, api-key: s4}}]
mcp_servers:
  - {name: a, url: "http://a.test?token=s5", headers: {Authorization: Bearer s6}}
  - {name: b, command: b, args: ["--with=${DB_PASSWORD}"], env: {GITHUB_TOKEN: s8, MAX_TOKENS: public}}
keys: [{name: a, key: s9}]`, "DB_PASSWORD=s7", "GIVEN_TOKEN=given")
	equal(t, c.Secrets(), strings.Fields("s1 s2 s3 s4 s5 s6 s7 s8 s9"))
}

func TestAStarInAModelPatternSpansSlashes(t *testing.T) {
	names := []string{"gpt-5", "gpt-5-mini", "openai/gpt-5", "a"}
	for pattern, want := range map[string][]string{"*": names, "gpt-5": names[:1], "gpt-*": names[:2], "*gpt*5": {"gpt-5", "openai/gpt-5"}, "a*a": {}} {
		equal(t, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !Match(pattern, name) }), want)
	}
}

func manyKeys(t testing.TB, n int) Source {
	var text strings.Builder
	text.WriteString("keys:\n")
	for i := range n {
		fmt.Fprintf(&text, "  - {name: k%d, key: secret-%[1]d, budgets: [{usd: 1, per: day}]}\n", i)
	}
	return source(t, text.String())
}

func TestLoadingGrowsInProportionToTheKeys(t *testing.T) {
	allocations := func(n int) float64 {
		s := manyKeys(t, n)
		return testing.AllocsPerRun(1, func() { mustLoad(t, s) })
	}
	if ratio := allocations(1000) / allocations(100); ratio > 11 {
		t.Errorf("ten times the keys take %.1f times the allocations", ratio)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n, " keys"), func(b *testing.B) {
			s := manyKeys(b, n)
			for b.Loop() {
				mustLoad(b, s)
			}
		})
	}
}
