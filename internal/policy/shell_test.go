package policy

import (
	"os"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/config"
)

func mustNew(t testing.TB, settings config.Policy) *Policy {
	t.Helper()
	p, err := New(settings)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

type sample struct {
	standard, strict Decision
	script           string
}

func samples(t testing.TB) []sample {
	t.Helper()
	table, err := os.ReadFile("testdata/commands.tsv")
	if err != nil {
		t.Fatal(err)
	}
	var all []sample
	for line := range strings.Lines(string(table)) {
		if row := strings.SplitN(strings.TrimSpace(line), "\t", 3); len(row) == 3 {
			all = append(all, sample{Decision(row[0]), Decision(row[1]), strings.ReplaceAll(row[2], "⏎", "\n")})
		}
	}
	return all
}

func TestPresets(t *testing.T) {
	standard, strict := mustNew(t, config.Policy{}), mustNew(t, config.Policy{Shell: "strict"})
	for _, s := range samples(t) {
		if got := standard.judge(s.script); got.Decision != s.standard {
			t.Errorf("standard: %q is %v, want %s", s.script, got, s.standard)
		}
		if got := strict.judge(s.script); got.Decision != s.strict {
			t.Errorf("strict: %q is %v, want %s", s.script, got, s.strict)
		}
	}
}

func TestNestingKeepsTheVerdict(t *testing.T) {
	p := mustNew(t, config.Policy{})
	for _, s := range samples(t) {
		quoted := "'" + strings.ReplaceAll(s.script, "'", `'\''`) + "'"
		for _, nested := range []string{"sh -c " + quoted, "nohup bash -ec " + quoted + " &", "eval " + quoted, "x=$(sh <<< " + quoted + ")"} {
			if got := p.judge(nested); got.Decision != s.standard {
				t.Errorf("%q is %v, want %s", nested, got, s.standard)
			}
		}
	}
}

func TestOperatorRules(t *testing.T) {
	p := mustNew(t, config.Policy{
		Shell:           "strict",
		DenyCommands:    []string{"terraform destroy", "tar -xP", "aws s3 rm s3://prod*", "curl --upload-file"},
		ConfirmCommands: []string{"npm publish", "terraform"},
		AllowCommands:   []string{"curl", "docker ps", "sudo", "git", "PATH"},
	})
	for script, want := range map[string]Decision{
		"terraform destroy":                       Deny,
		"./bin/terraform -chdir=prod destroy -y":  Deny,
		"sh -c 'nice terraform destroy'":          Deny,
		"terraform plan":                          Ask,
		"echo terraform destroy":                  Allow,
		"tar -P -xf a.tar":                        Deny,
		"tar -xf a.tar":                           Allow,
		"aws --debug s3 rm s3://prod-data/a/b":    Deny,
		"aws s3 rm s3://test/a":                   Allow,
		"npm publish --tag next":                  Ask,
		"curl localhost":                          Allow,
		"curl localhost --upload-file=a":          Deny,
		"docker ps -a":                            Allow,
		"docker run ps":                           Deny,
		"docker ps; docker rm a":                  Deny,
		"PATH=./bin make":                         Allow,
		"sudo -u app ls":                          Allow,
		"sudo -u app rm -rf /":                    Deny,
		"git push --force":                        Ask,
		"npm publish; terraform destroy; git log": Deny,
	} {
		if got := p.judge(script); got.Decision != want {
			t.Errorf("%q is %v, want %s", script, got, want)
		}
	}
}

func TestEmptiedFiles(t *testing.T) {
	p := mustNew(t, config.Policy{})
	for script, want := range map[string][]string{
		"> a":                          {"/workspace/src/a"},
		": >| a; true > ../b":          {"/workspace/src/a", "/workspace/b"},
		"echo -n > a; printf '' > a":   {"/workspace/src/a"},
		"cd /tmp; cat /dev/null > a":   {"/tmp/a"},
		"cp /dev/null a":               {"/workspace/src/a"},
		"truncate -s 0 a *.log":        {"/workspace/src/a", "/workspace/src/*.log"},
		"truncate --size=0 a":          {"/workspace/src/a"},
		"dd if=/dev/null of=a":         {"/workspace/src/a"},
		"sort a > ./a":                 {"/workspace/src/a"},
		"tr a b < a > a":               {"/workspace/src/a"},
		"truncate -s 10M a":            nil,
		"make > a; echo text > b":      nil,
		"cat > a":                      nil,
		">> a; : > /dev/null; : 2>&1":  nil,
		"sort a > b; grep x a 2> a.er": nil,
	} {
		if got := p.Inspect(script, "/workspace/src"); !slices.Equal(got.Empties, want) || got.Decision != Allow {
			t.Errorf("%q: got %+v, want it allowed and emptying %q", script, got, want)
		}
	}
}

func TestTangledScriptsAreDenied(t *testing.T) {
	p := mustNew(t, config.Policy{})
	for name, script := range map[string]string{
		"too long":         "echo " + strings.Repeat("a", maxScript),
		"doubling text":    "x=ab" + strings.Repeat(";x=$x$x", 60),
		"doubling file":    "echo a>f" + strings.Repeat(";cat f f>>f", 60),
		"doubling calls":   "a(){ :;};b(){ a;a;a;a;a;a;a;a;};c(){ b;b;b;b;b;b;b;b;};d(){ c;c;c;c;c;c;c;c;};e(){ d;d;d;d;d;d;d;d;};f(){ e;e;e;e;e;e;e;e;}",
		"doubling words":   `f(){ g "$@" "$@" "$@";};` + "x='a a a a a a a a'" + strings.Repeat(`;x="$x $x"`, 40),
		"endless eval":     `x='eval "$x"'; eval "$x"`,
		"endless script":   `echo 'sh f' > f; sh f`,
		"deep wrappers":    strings.Repeat("env ", 100) + "ls",
		"many placeholder": "echo " + strings.Repeat("a", 7000) + " | xargs -Ix echo " + strings.Repeat("x", 7000),
	} {
		if got := p.judge(script); got.Decision != Deny {
			t.Errorf("%s: got %v, want it denied", name, got)
		}
	}
}

func TestLongOrdinaryScriptsAreAllowed(t *testing.T) {
	p := mustNew(t, config.Policy{})
	for _, script := range []string{
		strings.Repeat("echo \"step $n\" >> log\n", 700),
		strings.Repeat("mkdir -p a && ", 1000) + "ls",
		"cat > big.txt <<EOF\n" + strings.Repeat("some text\n", 1500) + "EOF",
	} {
		if got := p.judge(script); got.Decision != Allow {
			t.Errorf("%.30q… is %v", script, got)
		}
	}
}

func FuzzCommand(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.script)
	}
	standard, strict := mustNew(f, config.Policy{}), mustNew(f, config.Policy{Shell: "strict"})
	f.Fuzz(func(t *testing.T, script string) {
		mild, stern := standard.judge(script), strict.judge(script)
		if mild.Reason == "" || strings.ContainsAny(mild.Reason, "\t\n") {
			t.Errorf("the reason %q is not one line", mild.Reason)
		}
		if stern.sterner(mild) != stern {
			t.Errorf("strict says %v where standard says %v", stern, mild)
		}
	})
}

func BenchmarkCommand(b *testing.B) {
	p := mustNew(b, config.Policy{})
	for b.Loop() {
		p.judge(`cd src && find . -name '*.go' | xargs grep -n "$pattern" > hits.txt`)
	}
}

func (p *Policy) judge(script string) Verdict { return p.Inspect(script, "").Verdict }
