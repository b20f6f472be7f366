//go:build linux

package guest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"runtime/debug"
	"sync"

	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/webp"

	"toolgate/sandbox/internal/wire"
)

// maxPixels bounds the memory that decoding takes, and decoding lets one picture at a time have it.
const maxPixels = 25_000_000

var decoding sync.Mutex

// picture scales a file down for a model, or the data that came in its place.
func (w *workspace) picture(file wire.File) (reply wire.Reply, err error) {
	var source io.ReaderAt = bytes.NewReader(file.Data)
	if file.Data == nil {
		name, err := w.resolve(file)
		if err != nil {
			return reply, err
		}
		f, _, err := w.open(name)
		if err != nil {
			return reply, err
		}
		defer f.Close()
		source = f
	}
	decoding.Lock()
	defer decoding.Unlock()
	defer debug.FreeOSMemory()
	reply.Picture, err = scaleDown(source)
	return reply, err
}

func scaleDown(source io.ReaderAt) (p wire.Picture, err error) {
	open := func() io.Reader { return bufio.NewReader(io.NewSectionReader(source, 0, math.MaxInt64)) }
	size, kind, err := image.DecodeConfig(open())
	if errors.Is(err, image.ErrFormat) {
		return p, &wire.Fault{Code: wire.NotPicture, Message: "it is not a PNG, JPEG, GIF, WebP or BMP picture"}
	}
	if pixels := size.Width * size.Height; err == nil && (pixels == 0 || pixels > maxPixels) {
		return p, fmt.Errorf("a picture can be shown if it has up to 25 million pixels, and this has %dx%d; scale it with code", size.Width, size.Height)
	}
	whole, _, err := image.Decode(open())
	if err != nil {
		return p, fmt.Errorf("the picture is damaged: %w", err)
	}
	upright := orient(whole, exifOrientation(open()))
	p.Width, p.Height = upright.width, upright.height
	for side := wire.MaxPictureSide; p.Data == nil || len(p.Data) > wire.MaxPictureSize; side = side * 3 / 4 {
		small := upright.within(side)
		var encoded bytes.Buffer
		if kind != "jpeg" {
			err = png.Encode(&encoded, small)
		}
		if kind == "jpeg" || encoded.Len() > wire.MaxPictureSize {
			encoded.Reset()
			err = jpeg.Encode(&encoded, small, &jpeg.Options{Quality: 85})
		}
		if err != nil {
			return p, err
		}
		p.Data = encoded.Bytes()
	}
	return p, nil
}

// exifOrientation returns how a camera was held, from 1 to 8. It looks for the
// tag's entry by its bytes, in either byte order, which spares parsing all of EXIF.
func exifOrientation(r io.Reader) byte {
	start, _ := io.ReadAll(io.LimitReader(r, 4<<10))
	_, exif, _ := bytes.Cut(start, []byte("Exif\x00\x00"))
	for _, entry := range []string{"\x01\x12\x00\x03\x00\x00\x00\x01\x00", "\x12\x01\x03\x00\x01\x00\x00\x00"} {
		if _, value, _ := bytes.Cut(exif, []byte(entry)); len(value) > 0 && value[0] >= 1 && value[0] <= 8 {
			return value[0]
		}
	}
	return 1
}

// A view is a picture the right way up.
type view struct {
	width, height int
	at            func(x, y int) color.RGBA64
}

func orient(picture image.Image, orientation byte) view {
	b, pixels := picture.Bounds(), picture.(image.RGBA64Image) // as are all that the decoders return
	turned := orientation > 4
	mirrorX, mirrorY := bytes.IndexByte([]byte{2, 3, 7, 8}, orientation) >= 0, bytes.IndexByte([]byte{3, 4, 6, 7}, orientation) >= 0
	v := view{b.Dx(), b.Dy(), func(x, y int) color.RGBA64 {
		if turned {
			x, y = y, x
		}
		if mirrorX {
			x = b.Dx() - 1 - x
		}
		if mirrorY {
			y = b.Dy() - 1 - y
		}
		return pixels.RGBA64At(b.Min.X+x, b.Min.Y+y)
	}}
	if turned {
		v.width, v.height = v.height, v.width
	}
	return v
}

// within averages pixels until neither side is longer than side, on white. The
// scalers of x/image that keep thin lines would take 200 MB for a photograph.
func (v view) within(side int) *image.RGBA {
	longest := max(v.width, v.height, side)
	width, height := max(v.width*side/longest, 1), max(v.height*side/longest, 1)
	small := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			var r, g, b, n int
			for fromY := y * v.height / height; fromY < (y+1)*v.height/height; fromY++ {
				for fromX := x * v.width / width; fromX < (x+1)*v.width/width; fromX++ {
					c := v.at(fromX, fromY)
					white := 0xffff - int(c.A)
					r, g, b, n = r+int(c.R)+white, g+int(c.G)+white, b+int(c.B)+white, n+1
				}
			}
			small.SetRGBA(x, y, color.RGBA{uint8(r / n >> 8), uint8(g / n >> 8), uint8(b / n >> 8), 0xff})
		}
	}
	return small
}
