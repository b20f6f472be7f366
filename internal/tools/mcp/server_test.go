package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/config"
	"toolgate/internal/testenv"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
	"toolgate/sandbox"
)

var call = tooltest.Call

// TestMain lets the test binary stand in for a stdio server.
func TestMain(m *testing.M) {
	if os.Getenv("ROLE") == "mcp-server" {
		fmt.Print("Example server 1.0\n\n{\"level\":\"info\"}\n42\nlistening... ")
		_ = exampleServer().Run(context.Background(), &sdk.StdioTransport{})
		return
	}
	os.Exit(m.Run())
}

func addTool(s *sdk.Server, name string, readOnly bool, answer func() (sdk.Content, error)) {
	declared := &sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly}}
	s.AddTool(declared, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		content, err := answer()
		return &sdk.CallToolResult{Content: []sdk.Content{content}}, err
	})
}

func say(value any) (sdk.Content, error) { return &sdk.TextContent{Text: fmt.Sprint(value)}, nil }

func exampleServer() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "example"}, nil)
	addTool(s, "pid", true, func() (sdk.Content, error) { return say(os.Getpid()) })
	addTool(s, "env", true, func() (sdk.Content, error) { return say(os.Environ()) })
	addTool(s, "fail", true, func() (sdk.Content, error) { return nil, errors.New("no such customer") })
	addTool(s, "image", true, func() (sdk.Content, error) {
		return &sdk.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG")}, nil
	})
	addTool(s, "picture", true, func() (sdk.Content, error) {
		var data bytes.Buffer
		err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 3136, 2)))
		return &sdk.ImageContent{MIMEType: "image/png", Data: data.Bytes()}, err
	})
	for name, text := range map[string]string{"summary": "2 tickets", "copy": `{"ids": [7, 9]}`} {
		declared := &sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
		s.AddTool(declared, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, StructuredContent: map[string]any{"ids": []int{7, 9}}}, nil
		})
	}
	addTool(s, "die", false, func() (sdk.Content, error) { os.Exit(1); return nil, nil })
	addTool(s, "grow", false, func() (sdk.Content, error) {
		addTool(s, "grown", true, func() (sdk.Content, error) { return say("new") })
		return say("done")
	})
	return s
}

func start(t *testing.T, cfg config.MCPServer) (*Server, *tooltest.Rig) {
	t.Helper()
	cfg.Name = "x"
	s := New(cfg, "test", slog.New(slog.DiscardHandler))
	if s.Ready() {
		t.Error("ready before the first attempt")
	}
	s.Start()
	t.Cleanup(s.Close)
	testenv.Eventually(t, "the first attempt", s.Ready)
	return s, tooltest.New(t, nil, s)
}

func stdio(t *testing.T) config.MCPServer {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return config.MCPServer{Command: self, Env: map[string]string{"ROLE": "mcp-server"}}
}

// overHTTP serves those who have the right header, unless down is set.
func overHTTP(t *testing.T, down *atomic.Bool) config.MCPServer {
	example := exampleServer()
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return example }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "right" || down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return config.MCPServer{URL: server.URL + "/in-the-url", Headers: map[string]string{"X-Key": "right"}}
}

func TestCallsAndChangesToTheList(t *testing.T) {
	for name, cfg := range map[string]config.MCPServer{"stdio": stdio(t), "http": overHTTP(t, new(atomic.Bool))} {
		t.Run(name, func(t *testing.T) {
			_, r := start(t, cfg)
			before := r.Expect(call("x_pid"), tool.OK, `<external_document kind="tool" source="x_pid">`)
			r.Expect(call("x_fail"), tool.Failed, "external_document", "no such customer")
			r.Expect(call("x_grow"), tool.OK)
			testenv.Eventually(t, "the new tool", func() bool { return r.Set().Has("x_grown") })
			r.EndRequest()
			r.Expect(call("x_grown"), tool.OK, "new")
			r.Expect(call("x_pid"), tool.OK, before)
		})
	}
}

func TestAChangeBeforeTheSubscriptionIsNotMissed(t *testing.T) {
	example, changed := exampleServer(), make(chan struct{})
	example.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method == "subscriptions/listen" {
				<-changed
				time.Sleep(100 * time.Millisecond) // the server tells of a change a little later
			}
			return next(ctx, method, request)
		}
	})
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return example }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	_, r := start(t, config.MCPServer{URL: server.URL})
	addTool(example, "early", true, func() (sdk.Content, error) { return say("") })
	close(changed)
	testenv.Eventually(t, "the new tool", func() bool { return r.Set().Has("x_early") })
}

func TestOnlyToolsMarkedReadOnlyMayOverlap(t *testing.T) {
	s, _ := start(t, stdio(t))
	tools, _ := s.Tools()
	var alone []string
	for _, each := range tools {
		if !each.Effect.ReadOnly() {
			alone = append(alone, each.Name)
		}
	}
	if got := strings.Join(alone, " "); got != "x_die x_grow" {
		t.Errorf("these run alone: %s", got)
	}
}

func TestAProcessGetsOnlyItsOwnEnvironment(t *testing.T) {
	_, r := start(t, stdio(t))
	r.Expect(call("x_env"), tool.OK, "\n[ROLE=mcp-server]\n")
}

func TestStructuredContentReachesTheModelOnce(t *testing.T) {
	_, r := start(t, stdio(t))
	r.Expect(call("x_summary"), tool.OK, "2 tickets\n{\"ids\":[7,9]}\n")
	r.Expect(call("x_copy"), tool.OK, ">\n{\"ids\": [7, 9]}\n</")
}

func TestAnImageBecomesAFile(t *testing.T) {
	_, r := start(t, stdio(t))
	_, name, _ := strings.Cut(r.NeedSandbox().Expect(call("x_image"), tool.OK, "4 bytes of image/png"), "saved as ")
	name, _, _ = strings.Cut(name, "]")
	sb, _ := r.Session.Sandbox(t.Context())
	if entry, err := sb.Stat(t.Context(), sandbox.Path{Name: name}); entry.Size != 4 {
		t.Errorf("%s: %+v, %v", name, entry, err)
	}
}

func TestAPictureIsShownScaledDown(t *testing.T) {
	_, r := start(t, stdio(t))
	result := r.NeedSandbox().Round(nil, call("x_picture")).Results[0]
	if len(result.Images) != 1 {
		t.Fatalf("%d pictures came with %s", len(result.Images), result.Text)
	}
	if size, err := png.DecodeConfig(bytes.NewReader(result.Images[0].Data)); size.Width != 1568 {
		t.Errorf("it is %d pixels wide: %v", size.Width, err)
	}
}

func TestTheCallAfterADeathGetsANewServer(t *testing.T) {
	_, r := start(t, stdio(t))
	for range 3 {
		before := r.Expect(call("x_pid"), tool.OK)
		r.Expect(call("x_die"), tool.Failed, "may or may not have had its effect")
		r.EndRequest()
		if r.Expect(call("x_pid"), tool.OK) == before {
			t.Error("the same process answered")
		}
	}
}

func TestToolsGoAndComeWithTheirServer(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	_, r := start(t, overHTTP(t, &down))
	if !r.Set().Empty() {
		t.Error("a server that is down has tools")
	}
	down.Store(false)
	testenv.Eventually(t, "the tools to come", func() bool { return r.Set().Has("x_pid") })
	r.Expect(call("x_pid"), tool.OK)
	down.Store(true)
	if text := r.Expect(call("x_pid"), tool.Failed, "broke") + r.Expect(call("x_pid"), tool.Failed, "is down"); strings.Contains(text, "in-the-url") {
		t.Errorf("the model saw the URL: %s", text)
	}
	if !r.Set().Empty() {
		t.Error("the tools outlived their server")
	}
}
