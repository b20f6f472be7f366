package custom

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
)

var call = tooltest.Call

func fields(names ...string) map[string]any {
	properties := map[string]any{}
	for _, name := range names {
		properties[name] = map[string]any{}
	}
	return map[string]any{"properties": properties}
}

func rig(t *testing.T, declared config.CustomTool) *tooltest.Rig {
	t.Helper()
	declared.Name = "it"
	tools, err := Tools([]config.CustomTool{declared})
	if err != nil {
		t.Fatal(err)
	}
	return tooltest.New(t, tools)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s [%s] %s", r.Method, r.RequestURI, r.Header.Get("X-Team"), body)
}

func TestACommandReadsItsArgumentsAndNeverRunsThem(t *testing.T) {
	r := rig(t, config.CustomTool{Command: "cat; ls; exit 2", Parameters: fields("text")}).NeedSandbox()
	r.Expect(call("it", "text", "'; touch a; $(touch b)"), tool.Failed, `{"text":"'; touch a; $(touch b)"}`+"\n[exit status 2]")
}

func TestArgumentsAreEscapedForTheirPlace(t *testing.T) {
	template := config.HTTPTool{Method: "GET", URL: serve(t, mirror) + "/items/{id}?q={q}&v=1", Headers: map[string]string{"X-Team": "{team}"}}
	r := rig(t, config.CustomTool{HTTP: &template, Parameters: fields("id", "q", "team", "tag", "v")})
	r.Expect(call("it", "id", "a/b?c#{q}", "q", "x&v=2", "team", "red", "tag", []any{"a b", 7}), tool.OK,
		`kind="tool" source="it"`, "GET /items/a%2Fb%3Fc%23%7Bq%7D?q=x%26v%3D2&v=1&tag=a+b&tag=7 [red]")
	for _, id := range []string{"", ".", "..", "../admin"} {
		r.Expect(call("it", "id", id), tool.Malformed, "{id} is part of a path")
	}
	r.Expect(call("it", "id", 1, "team", "a\r\nX-Admin: 1"), tool.Malformed, "header X-Team")
	r.Expect(call("it", "id", 1, "v", 2), tool.Malformed, "set by the operator")

	template.Method = "POST"
	r = rig(t, config.CustomTool{HTTP: &template, Parameters: fields("id", "q", "note")})
	r.Expect(call("it", "id", 12345678901, "note", `"}`), tool.OK, `POST /items/12345678901?q=&v=1 [{team}] {"note":"\"}"}`)
}

func TestCredentialsStayWithTheProxy(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", elsewhere)
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, "you sent ", r.Header.Get("X-Key"))
	}))
	r := rig(t, config.CustomTool{HTTP: &config.HTTPTool{Method: "GET", URL: server.URL + "?key=in-the-url", Headers: map[string]string{"X-Key": tooltest.Secret}}})
	seen := r.Expect(call("it"), tool.Failed, "HTTP 302", "you sent [")
	server.Close()
	seen += r.Expect(call("it"), tool.Failed, "the request failed") + string(r.Set().Definitions()[0].Raw)
	if strings.Contains(seen, tooltest.Secret) || strings.Contains(seen, "in-the-url") {
		t.Errorf("the model saw %s", seen)
	}
}

func TestKindsOfAnswer(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/latin":
			w.Header().Set("Content-Type", "text/plain; charset=iso-8859-1")
			fmt.Fprint(w, "caf\xe9")
		case "/image":
			fmt.Fprint(w, "\x89PNG\r\n\x1a\n")
		case "/huge":
			_, _ = w.Write(make([]byte, maxResponse+1))
		}
	})
	r := rig(t, config.CustomTool{HTTP: &config.HTTPTool{Method: "GET", URL: url + "/{kind}"}, Parameters: fields("kind")}).NeedSandbox()
	r.Expect(call("it", "kind", "latin"), tool.OK, "café")
	r.Expect(call("it", "kind", "image"), tool.OK, "8 bytes of image/png, saved as outputs/it-", ".png")
	r.Expect(call("it", "kind", "huge"), tool.Failed, "over 16 MiB")
	r.Expect(call("it", "kind", "empty"), tool.OK, "HTTP 200")
}

func TestFaultyDeclarations(t *testing.T) {
	for url, want := range map[string]string{
		"https://{id}.example.com/": "a fixed host",
		"https://example.com{id}":   "a fixed host",
		"ftp://example.com/":        "http:// or https://",
		"https://example.com/{di}":  "has {di}; declare it",
	} {
		_, err := Tools([]config.CustomTool{{Name: "it", HTTP: &config.HTTPTool{URL: url}, Parameters: fields("id")}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", url, err, want)
		}
	}
}
