package sandbox

import (
	"bytes"
	"context"
	"errors"
	"image"
	_ "image/jpeg" // for their headers alone: pictures are decoded in the sandbox
	_ "image/png"

	"toolgate/sandbox/internal/wire"
)

const maxPictureInput = 11 << 20 // fits a frame as base64

// ErrNotPicture reports data that is not in any format of picture that can be shown.
var ErrNotPicture = errors.New("not a picture")

// Picture is a picture as models take it: upright, opaque, with at most 1,568
// pixels a side, and in at most 1 MiB.
type Picture struct {
	MediaType     string // image/png or image/jpeg
	Data          []byte
	Width, Height int // of the original
}

// ReadPicture scales down a PNG, JPEG, GIF, WebP or BMP file of up to 25 million pixels.
func (s *Sandbox) ReadPicture(ctx context.Context, path Path) (Picture, error) {
	return s.picture(ctx, path.file())
}

// ScalePicture is ReadPicture for up to 11 MiB of data that is in no file.
func (s *Sandbox) ScalePicture(ctx context.Context, data []byte) (Picture, error) {
	switch {
	case len(data) == 0:
		return Picture{}, ErrNotPicture
	case len(data) > maxPictureInput:
		return Picture{}, &fault{ErrTooLarge, "the picture is over 11 MiB"}
	}
	return s.picture(ctx, wire.File{Data: data})
}

func (s *Sandbox) picture(ctx context.Context, file wire.File) (Picture, error) {
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpPicture, File: file})
	if err != nil {
		return Picture{}, err
	}
	p := reply.Picture
	size, kind, err := image.DecodeConfig(bytes.NewReader(p.Data))
	if err != nil || kind != "png" && kind != "jpeg" || max(size.Width, size.Height) > wire.MaxPictureSide || len(p.Data) > wire.MaxPictureSize {
		return Picture{}, s.violation("an impossible picture")
	}
	return Picture{"image/" + kind, p.Data, p.Width, p.Height}, nil
}
