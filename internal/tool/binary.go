package tool

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"mime"
	"regexp"
	"strings"
)

var unsafeInName = regexp.MustCompile(`[^\w-]+`)

// SaveBinary puts data that a model cannot read in outputs/, and returns the
// text to stand in for it: for code, the bare path. The error is always an Outage.
func (e *Env) SaveBinary(ctx context.Context, stem, mediaType string, data []byte) (string, error) {
	sb, err := e.Sandbox(ctx)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	name := fmt.Sprintf("outputs/%.64s-%x%s", unsafeInName.ReplaceAllString(stem, "_"), sum[:4], extension(mediaType))
	what := fmt.Sprintf("%d bytes of %.100s", len(data), mediaType)
	if err := sb.WriteFile(ctx, e.Path(name), bytes.NewReader(data), int64(len(data))); err != nil {
		return fmt.Sprintf("[%s could not be saved: %v]", what, err), nil
	}
	if e.FromCode {
		return name, nil
	}
	return fmt.Sprintf("[%s, saved as %s]", what, name), nil
}

// maxImages bounds the pictures of one result.
const maxImages = 4

// ShowPicture adds data to a result's images, if it is a picture that can be
// shown. One that cannot is no failure: the text names its file.
func (e *Env) ShowPicture(ctx context.Context, result *Result, mediaType string, data []byte) {
	if e.FromCode || !strings.HasPrefix(mediaType, "image/") || len(result.Images) == maxImages {
		return
	}
	sb, err := e.Sandbox(ctx)
	if err != nil {
		return
	}
	if picture, err := sb.ScalePicture(ctx, data); err == nil {
		result.Images = append(result.Images, Image{picture.MediaType, picture.Data})
	}
}

// extensions does not come from the host's tables, which differ from one replica to the next.
var extensions = map[string]string{
	"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/svg+xml": ".svg",
	"audio/wav": ".wav", "audio/mpeg": ".mp3", "audio/ogg": ".ogg", "video/mp4": ".mp4",
	"application/pdf": ".pdf", "application/zip": ".zip", "application/gzip": ".gz", "application/json": ".json",
	"text/plain": ".txt", "text/csv": ".csv",
}

func extension(mediaType string) string {
	mediaType, _, _ = mime.ParseMediaType(mediaType)
	if known, ok := extensions[mediaType]; ok {
		return known
	}
	return ".bin"
}
