package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
)

// obedient is a model that reads each user message as a tool's name and its
// arguments, makes that call, and answers with the result.
func obedient(_ context.Context, req *scripted.Request) scripted.Reply {
	if req.Round() > 0 {
		return scripted.Say(req.Last())
	}
	name, arguments, _ := strings.Cut(req.Prompt(), " ")
	return scripted.Do(scripted.Call{Name: name, Arguments: arguments})
}

// wantCall has an obedient model make a call, and checks its outcome and result.
func wantCall(c client, name string, args scripted.Args, outcome string, parts ...string) response {
	c.t.Helper()
	resp := c.Ask(name + " " + scripted.Tool(name, args).Arguments)
	if got := resp.Get("toolgate.tool_calls.#(name==" + strconv.Quote(name) + ").outcome").String(); got != outcome {
		c.t.Errorf("the outcome of %s is %q, want %s: %s", name, got, outcome, resp.Text())
	}
	wantContains(c.t, resp.Text(), parts...)
	return resp
}

// referenceServer returns node, and the script of one of MCP's reference servers.
func referenceServer(t *testing.T, name string) (node, script string) {
	t.Helper()
	script, _ = filepath.Abs("../.tools/mcp/node_modules/@modelcontextprotocol/server-" + name + "/dist/index.js")
	if _, err := os.Stat(script); err != nil {
		testenv.Missing(t, "this test needs the reference MCP servers: run scripts/install-mcp-servers")
	}
	return testenv.Need(t, "node"), script
}

// everything is server-everything on one transport.
type everything struct {
	config   string        // its entry in mcp_servers, less the name
	received func() string // what it has been sent
	kill     func()
	revive   func() // nil where that is the proxy's job
}

func everythingOnStdio(t *testing.T) everything {
	node, script := referenceServer(t, "everything")
	dir := t.TempDir()
	read := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		return strings.TrimSpace(string(data))
	}
	launcher := filepath.Join(dir, "launch")
	line := fmt.Sprintf("cd %q; echo $$ > pid; exec %q %q stdio < <(%q received)", dir, node, script, testenv.Need(t, "tee"))
	if err := os.WriteFile(launcher, []byte(line), 0o600); err != nil {
		t.Fatal(err)
	}
	return everything{
		config:   fmt.Sprintf("command: %q, args: [%q], env: {GREETING: hello}", testenv.Need(t, "bash"), launcher),
		received: func() string { return read("received") },
		kill: func() {
			pid, err := strconv.Atoi(read("pid"))
			if err != nil {
				t.Fatal(err)
			}
			if process, err := os.FindProcess(pid); err != nil || process.Kill() != nil {
				t.Fatalf("could not kill the server, process %d", pid)
			}
		},
	}
}

// everythingOnHTTP puts the server on a Unix socket behind a loopback relay,
// since on a port it would listen to the whole network.
func everythingOnHTTP(t *testing.T) everything {
	node, script := referenceServer(t, "everything")
	socket := filepath.Join(t.TempDir(), "s")
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }
	var cmd *exec.Cmd
	kill := func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = os.Remove(socket)
	}
	start := func() {
		cmd = exec.Command(node, script, "streamableHttp")
		cmd.Env = []string{"PORT=" + socket, "GREETING=hello"}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "server-everything to listen", func() bool {
			_, err := os.Stat(socket)
			return err == nil
		})
	}

	var received lockedBuffer
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "localhost"})
	forward.Transport = &http.Transport{DialContext: dial, DisableKeepAlives: true}
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		_, _ = received.Write(body)
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(relay.Close)
	start()
	t.Cleanup(kill)
	return everything{config: "url: " + relay.URL + "/mcp", received: received.String, kill: kill, revive: start}
}

func TestMCPEverything(t *testing.T) {
	t.Parallel()
	for transport, start := range map[string]func(*testing.T) everything{"stdio": everythingOnStdio, "http": everythingOnHTTP} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			server, m := start(t), startModel(t, obedient)
			p := startProxy(t, setup{Upstream: m.URL, Env: []string{"ONLY_THE_PROXYS=1"}, Config: `
mcp_servers: [{name: ref, ` + server.config + `}]
profiles: {default: {tools: [code, ref]}}`})

			wantCall(p.client, "ref_get-sum", scripted.Args{"a": "2", "b": 40}, "ok", `<external_document kind="tool" source="ref_get-sum">`, "42")
			wantCall(p.client, "ref_echo", scripted.Args{"text": "hi"}, "invalid", "the fields are message")
			if env := wantCall(p.client, "ref_get-env", nil, "ok", "GREETING").Text(); strings.Contains(env, "ONLY_THE_PROXYS") || strings.Contains(env, "TOOLGATE") {
				t.Errorf("the server has the proxy's environment: %s", env)
			}
			wantCall(p.client, "execute_code", scripted.Args{"code": "import tools\ntools.ref_get_sum(a=1, b=2)"}, "ok", "is 3")

			link := wantCall(p.client, "ref_get-tiny-image", nil, "ok", "image/png").Get("toolgate.files.0.url").String()
			if image := p.Get(strings.TrimPrefix(link, p.URL)).Want(http.StatusOK).Body; !strings.HasPrefix(image, "\x89PNG") {
				t.Errorf("%s is not the image", link)
			}
			killMidCall(t, p, server)
		})
	}
}

func killMidCall(t *testing.T, p *proxy, server everything) {
	const slow = "trigger-long-running-operation"
	answered := make(chan response, 1)
	go func() {
		resp, _ := p.Try(t.Context(), http.MethodPost, chatPath, completion(user("ref_"+slow+` {"duration": 600}`)))
		answered <- resp
	}()
	testenv.Eventually(t, "the call to reach the server", func() bool { return strings.Contains(server.received(), slow) })
	server.kill()
	resp := (<-answered).Want(http.StatusOK)
	wantEqual(t, "the outcome", resp.Get("toolgate.tool_calls.0.outcome").String(), "error")
	wantContains(t, resp.Text(), "the connection to MCP server ref broke")

	if server.revive != nil {
		server.revive()
		testenv.Eventually(t, "the proxy to find the new server", func() bool {
			return strings.Contains(p.Ask(`ref_echo {"message": "ping"}`).Text(), "Echo: ping")
		})
	}
	wantCall(p.client, "ref_echo", scripted.Args{"message": "back again"}, "ok", "Echo: back again")
}

func TestMCPFilesystem(t *testing.T) {
	t.Parallel()
	node, script := referenceServer(t, "filesystem")
	dir, m := t.TempDir(), startModel(t, obedient)
	p := startProxy(t, setup{Upstream: m.URL, Config: fmt.Sprintf(`
mcp_servers:
  - {name: fs, command: %q, args: [%q, %q]}
  - {name: broken, command: %q}
profiles:
  default:
    tools: [fs, broken, -fs_move_file]
    policy: {confirm_tools: [fs_create_directory]}`, node, script, dir, filepath.Join(dir, "missing"))})

	note := filepath.Join(dir, "note.txt")
	wantCall(p.client, "fs_write_file", scripted.Args{"path": note, "content": "written by a model"}, "ok")
	if tools := m.LastRequest().Tools(); !slices.Contains(tools, "fs_read_text_file") || slices.Contains(tools, "fs_move_file") {
		t.Errorf("the tools on offer are %v", tools)
	}
	data, _ := os.ReadFile(note)
	wantEqual(t, "the file", string(data), "written by a model")
	wantCall(p.client, "fs_read_text_file", scripted.Args{"path": note}, "ok", "written by a model")
	wantCall(p.client, "fs_read_text_file", scripted.Args{"path": filepath.Join(dir, "absent")}, "error", "ENOENT")
	wantCall(p.client, "fs_create_directory", scripted.Args{"path": filepath.Join(dir, "sub")}, "denied", "needs approval")
	wantContains(t, p.Log(), "the MCP server is down", "mcp_server=broken")
}

func TestMCPReadinessWaitsForTheFirstAttempt(t *testing.T) {
	t.Parallel()
	early := make(chan int, 1)
	var p *proxy
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for len(early) == 0 && r.Context().Err() == nil {
			if resp, err := p.Try(r.Context(), http.MethodGet, "/readyz", nil); err == nil {
				early <- resp.Status
			}
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	p = newProxy(t, setup{Upstream: startModel(t, obedient).URL, Config: "mcp_servers: [{name: slow, url: http://" + server.Listener.Addr().String() + "}]"})
	server.Start()
	p.Start()
	wantEqual(t, "/readyz during the attempt", <-early, http.StatusServiceUnavailable)
}
