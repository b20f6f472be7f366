package proxy

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"toolgate/internal/front"
	"toolgate/internal/front/completions"
	"toolgate/internal/front/files"
	"toolgate/internal/front/messages"
	"toolgate/internal/front/responses"
)

func TestEveryRouteIsDocumented(t *testing.T) {
	var manual []byte
	for _, page := range []string{"../docs/api.md", "../docs/responses.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	server := &Server{opts: Options{Health: http.NotFoundHandler(), Fronts: []front.Front{completions.Front, messages.New(nil), responses.New(nil), files.New(nil)}}}
	for _, route := range server.routes().Routes() {
		if route.Method == echo.RouteNotFound || route.Method == http.MethodHead {
			continue
		}
		path := strings.NewReplacer(":id", "{id}", ":item", "{item}", ":file", "{file}", "*", "").Replace(route.Path)
		if !strings.Contains(string(manual), route.Method+" "+path) && !strings.Contains(string(manual), route.Method+" /v1"+path) {
			t.Errorf("docs/api.md lacks %s %s", route.Method, route.Path)
		}
	}
}
