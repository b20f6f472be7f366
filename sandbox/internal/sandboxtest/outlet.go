package sandboxtest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"

	"toolgate/sandbox"
)

// echoProxy answers every request itself, with the URL that was asked for.
func echoProxy(_ context.Context, conn net.Conn) {
	if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\nproxied %s", request.URL)
	}
}

var outletRows = map[string]func(box){
	"code calls tools, which may use the sandbox": func(b box) {
		tool := func(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
			if name == "refuse" {
				return "", errors.New("the policy says no")
			}
			out, err := b.Run(ctx, sandbox.Command{Script: "cat", Stdin: arguments, Fresh: true})
			return out.Text, err
		}
		disconnect := b.Connect(sandbox.Outlet{Tools: []string{"echo-back", "refuse"}, Tool: tool})
		b.equal(b.py("import tools\nprint(dir(tools), tools.echo_back(n=1, text='x'))"), `['echo_back', 'refuse'] {"n": 1, "text": "x"}`)
		b.equal(b.py("from concurrent.futures import ThreadPoolExecutor as T\nlen(set(T(8).map(lambda n: tools.echo_back(n=n), range(50))))"), "50")
		b.equal(b.py("try: tools.refuse()\nexcept tools.ToolError as e: print(e)"), "the policy says no")
		b.contains(b.tryPython("tools.other()").Text, "the tools are: echo_back, refuse")
		b.contains(b.tryPython("tools._call('other', {})").Text, "no such tool")
		b.contains(b.tryPython("tools.refuse(1)").Text, "keyword")

		b.py("old = tools._cell")
		disconnect()
		b.contains(b.tryPython("tools.echo_back()").Text, "the tools are: none")
		defer b.Connect(sandbox.Outlet{Tools: []string{"echo-back"}, Tool: tool})()
		b.contains(b.tryPython("tools._cell = old\ntools.echo_back()").Text, "ToolError") // the revoked token
		b.equal(b.py("print(tools.echo_back())"), "{}")
	},

	"a tool call ends with the code that made it": func(b box) {
		b.py("import tools")
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		ended := false
		defer b.Connect(sandbox.Outlet{Tools: []string{"wait"}, Tool: func(ctx context.Context, _ string, _ json.RawMessage) (string, error) {
			cancel()
			<-ctx.Done()
			ended = true
			return "", ctx.Err()
		}})()
		if _, err := b.Python(ctx, sandbox.Code{Source: "tools.wait()"}); !errors.Is(err, context.Canceled) || !ended {
			b.Errorf("got %v, and the tool ended: %v", err, ended)
		}
		b.equal(b.py("1"), "1")
	},

	"HTTP_PROXY leads out only while an outlet is connected": func(b box) {
		b.equal(b.sh(`echo "[$HTTP_PROXY]"`), "[]")
		b.py(`
import http.server, os, threading, urllib.request
def get(url): print(urllib.request.urlopen(url).read().decode())
open("page", "w").write("local")
class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(*_): pass
threading.Thread(target=http.server.HTTPServer(("127.0.0.1", 8000), Quiet).serve_forever, daemon=True).start()
get("http://127.0.0.1:8000/page")`)

		disconnect := b.Connect(sandbox.Outlet{Proxy: echoProxy})
		b.equal(b.py("get('http://example.test/a')"), "proxied http://example.test/a")
		b.equal(b.py("get('http://127.0.0.1:8001/')"), "proxied http://127.0.0.1:8001/")
		b.equal(b.py("get('http://localhost:8000/page')"), "local")
		proxy := b.sh("echo $https_proxy")
		b.equal(b.py("print(os.environ['HTTP_PROXY'])"), proxy)
		b.equal(b.py("get(os.environ['HTTP_PROXY'] + '/')"), "proxied "+proxy+"/")

		disconnect()
		b.equal(b.sh(`echo "[$HTTP_PROXY]"`), "[]")
		b.contains(b.tryPython(fmt.Sprintf("urllib.request.build_opener(urllib.request.ProxyHandler({'http': %q})).open('http://example.test')", proxy)).Text, "403")
	},
}
