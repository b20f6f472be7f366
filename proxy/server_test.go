package proxy

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/labstack/echo/v4"

	"toolgate/internal/front"
	"toolgate/internal/front/completions"
	"toolgate/internal/front/messages"
)

func TestEveryRouteIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	server := &Server{opts: Options{Health: http.NotFoundHandler(), Fronts: []front.Front{completions.Front, messages.New(nil)}}}
	for _, route := range server.routes().Routes() {
		if route.Method == echo.RouteNotFound || route.Method == http.MethodHead {
			continue
		}
		path := strings.NewReplacer(":id", "{id}", "*", "").Replace(route.Path)
		if !strings.Contains(string(manual), route.Method+" "+path) && !strings.Contains(string(manual), route.Method+" /v1"+path) {
			t.Errorf("docs/api.md lacks %s %s", route.Method, route.Path)
		}
	}
}
