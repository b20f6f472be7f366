//go:build linux

package guest

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"testing"

	"toolgate/sandbox/internal/wire"
)

func scaled(t *testing.T, data []byte) image.Image {
	t.Helper()
	p, err := scaleDown(bytes.NewReader(data))
	if err != nil || len(p.Data) > wire.MaxPictureSize {
		t.Fatalf("got %d bytes and %v", len(p.Data), err)
	}
	small, _, err := image.Decode(bytes.NewReader(p.Data))
	if err != nil {
		t.Fatal(err)
	}
	return small
}

func asPNG(picture image.Image) []byte {
	var data bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&data, picture)
	return data.Bytes()
}

func grey(c color.Color) uint8 { return color.GrayModel.Convert(c).(color.Gray).Y }

func TestAPictureIsScaledDownOnWhiteAndKeepsThinLines(t *testing.T) {
	wide := image.NewNRGBA(image.Rect(0, 0, 2*wire.MaxPictureSide, 4))
	for y := range 4 {
		wide.Set(101, y, color.Black)
	}
	small := scaled(t, asPNG(wide))
	if size := small.Bounds().Size(); size != image.Pt(wire.MaxPictureSide, 2) || grey(small.At(0, 0)) != 255 || grey(small.At(50, 0)) != 127 {
		t.Errorf("got %v pixels, with %v and %v", size, small.At(0, 0), small.At(50, 0))
	}
}

func TestNoiseStillFitsTheLimit(t *testing.T) {
	noise := image.NewRGBA(image.Rect(0, 0, 700, 700))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	for i := 3; i < len(noise.Pix); i += 4 {
		noise.Pix[i] = 0xff
	}
	scaled(t, asPNG(noise))
}

func TestAPhotographIsTurnedUpright(t *testing.T) {
	sideways := image.NewGray(image.Rect(0, 0, 32, 16))
	for i := range 8 * 8 {
		sideways.SetGray(i%8, i/8, color.Gray{Y: 255})
	}
	var data bytes.Buffer
	_ = jpeg.Encode(&data, sideways, nil)
	const turnRight = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	upright := scaled(t, slices.Insert(data.Bytes(), 2, []byte(turnRight)...))
	if size := upright.Bounds().Size(); size != image.Pt(16, 32) || grey(upright.At(12, 3)) < 200 {
		t.Errorf("got %v pixels, and the top left corner is not at the top right", size)
	}
}

func TestAHugePictureIsRefusedBeforeItIsDecoded(t *testing.T) {
	if _, err := scaleDown(bytes.NewReader([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00"))); err == nil || !bytes.Contains([]byte(err.Error()), []byte("65535x65535")) {
		t.Errorf("got %v", err)
	}
}
