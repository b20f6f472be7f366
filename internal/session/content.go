package session

import (
	"io"
	"path"
	"strings"
)

// imageTypes are the images that cannot carry a script, which SVG can.
var imageTypes = map[string]string{
	".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp",
}

// Content is an open file of a workspace.
type Content struct {
	io.ReadCloser
	Path string
	Size int64
}

// ImageType returns the media type of a file that is safe to show as an image, else "".
func ImageType(name string) string { return imageTypes[strings.ToLower(path.Ext(name))] }
