package e2e

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"toolgate/internal/testenv"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	sessionID = regexp.MustCompile(`\bs_\w+`)
	idOrTime  = regexp.MustCompile(`\b(s_|chatcmpl-)\w+|"(created|duration_ms)":\d+`)
)

// TestTheTutorialShowsWhatHappens follows docs/tutorial.md. It runs each sh
// block. A json or text block is what the last one printed, and a log block is
// what the model has printed.
func TestTheTutorialShowsWhatHappens(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	var printed string
	for _, block := range codeBlock.FindAllStringSubmatch(readRepoFile(t, "docs/tutorial.md"), -1) {
		switch kind, text := block[1], block[2]; kind {
		case "sh":
			printed = r.enter(text)
		case "json":
			wantEqual(t, "the answer", withoutIDsAndTimes(t, printed), withoutIDsAndTimes(t, text))
		case "text":
			wantEqual(t, "the output", printed, text)
		case "log":
			testenv.Eventually(t, "the model's log", func() bool { return strings.Count(r.modelLog.String(), "\n") >= strings.Count(text, "\n") })
			wantEqual(t, "the model's log", r.modelLog.String(), text)
		default:
			t.Fatalf("nothing checks the %s block:\n%s", kind, text)
		}
	}
	if r.session == "" {
		t.Error("the page had no conversation")
	}
}

// A reader enters the tutorial's commands, with free ports and its own session's id.
type reader struct {
	t         *testing.T
	proxy     *proxy
	folder    string
	modelAddr string
	modelLog  lockedBuffer
	session   string
}

func newReader(t *testing.T) *reader {
	testenv.Need(t, "curl")
	return &reader{t: t, proxy: newProxy(t, setup{}), folder: t.TempDir(), modelAddr: testenv.FreeAddr(t)}
}

// enter runs a block and returns its output, or starts the server that it names.
func (r *reader) enter(block string) string {
	block = strings.NewReplacer("127.0.0.1:8686", hostOf(r.proxy.client), "127.0.0.1:8687", hostOf(r.proxy.Admin), "127.0.0.1:8688", r.modelAddr).Replace(block)
	block = sessionID.ReplaceAllString(block, r.session)
	switch {
	case strings.HasPrefix(block, "go build "):
		r.build(block)
	case strings.HasPrefix(block, "./tutorial-model "):
		r.startModel(block)
	case strings.HasPrefix(block, "./toolgate serve "):
		r.proxy.setup.Prepare = func(cmd *exec.Cmd) {
			own := r.shell("exec " + block)
			cmd.Path, cmd.Args, cmd.Dir, cmd.Env = own.Path, own.Args, own.Dir, own.Env
		}
		r.proxy.Start()
	default:
		// What a block exports is there for the next, as in one terminal.
		out := r.output(r.shell("touch exports; . ./exports\n" + block + "export -p > exports"))
		if r.session == "" {
			r.session = sessionID.FindString(out)
		}
		return out
	}
	return ""
}

// build leaves the proxy out of the page's command, since it is built already.
func (r *reader) build(block string) {
	cmd := exec.Command("sh", "-c", strings.NewReplacer("~/toolgate-tutorial", r.folder, " ./cmd/proxy ", " ").Replace(block))
	cmd.Dir = ".."
	r.output(cmd)
	if err := os.Symlink(program, filepath.Join(r.folder, "proxy")); err != nil {
		r.t.Fatal(err)
	}
}

func (r *reader) startModel(block string) {
	cmd := r.shell("exec " + block)
	cmd.Stdout, cmd.Stderr = &r.modelLog, &r.modelLog
	if err := cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	testenv.Eventually(r.t, "the model to listen", func() bool {
		conn, err := net.Dial("tcp", r.modelAddr)
		return err == nil && conn.Close() == nil
	})
}

func (r *reader) shell(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = r.folder
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + r.folder,
		"TOOLGATE_LISTEN=" + hostOf(r.proxy.client),
		"TOOLGATE_ADMIN__LISTEN=" + hostOf(r.proxy.Admin),
		"TOOLGATE_SANDBOX__BACKEND=native",
	}
	return cmd
}

func (r *reader) output(cmd *exec.Cmd) string {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return string(out)
}

func hostOf(c client) string { return strings.TrimPrefix(c.URL, "http://") }

// withoutIDsAndTimes also sorts the fields and drops the indentation.
func withoutIDsAndTimes(t *testing.T, text string) string {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in: %s", err, text)
	}
	compact, _ := json.Marshal(value)
	return idOrTime.ReplaceAllString(string(compact), "…")
}
