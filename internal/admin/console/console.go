// Package console holds the operator's web pages: plain ES modules, served as
// they are written.
package console

import (
	"embed"
	"net/http"
	"path"
)

//go:embed *.html *.css *.js *.svg
var files embed.FS

// contentTypes does not depend on the system's table, which on Windows may
// call a script plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the page at /, and its parts at /console/NAME.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := path.Base(r.URL.Path)
		if name == "/" {
			name = "index.html"
		}
		w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
		http.ServeFileFS(w, r, files, name)
	})
}
