package session

import (
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
)

// imageTypes are the images that cannot carry a script, which SVG can.
var imageTypes = map[string]string{
	".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp",
}

// Content is an open file of a workspace. Serve it, or close it.
type Content struct {
	io.ReadCloser
	Path string
	Size int64
}

// Serve writes the file as a response that a browser never runs, and closes it.
// Plain images are shown; all else is a download.
func (c *Content) Serve(w http.ResponseWriter) error {
	defer c.Close()
	kind, disposition := imageTypes[strings.ToLower(path.Ext(c.Path))], "inline"
	if kind == "" {
		kind, disposition = "application/octet-stream", "attachment"
	}
	h := w.Header()
	h.Set("Content-Type", kind)
	h.Set("Content-Length", strconv.FormatInt(c.Size, 10))
	h.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": safeName(c.Path)}))
	h.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "private, no-cache")
	w.WriteHeader(http.StatusOK)
	_, err := io.Copy(w, c)
	return err
}
