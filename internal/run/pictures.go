package run

import (
	"context"
	"encoding/base64"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/history"
	"toolgate/internal/rawjson"
	"toolgate/internal/tool"
)

const (
	// maxPictures is how many of the latest pictures a model is shown.
	maxPictures = 8
	// windowPerPicture keeps them to about a quarter of a small window.
	windowPerPicture = 8000

	pictureGone = "[The picture is no longer shown. To see it again, read its file.]"
)

// keepPictures stores the images of the result at an index. One that cannot be stored is lost, and its file is not.
func (l *loop) keepPictures(r *round, at int, images []tool.Image) {
	for _, image := range images {
		blob, err := l.turn.KeepPicture(image.Data)
		if err != nil {
			l.runner.Log.Warn("a tool's picture could not be stored", "request", l.scope.Request, "error", err)
			continue
		}
		if r.Pictures == nil {
			r.Pictures = map[int][]history.Picture{}
		}
		r.Pictures[at] = append(r.Pictures[at], history.Picture{Blob: blob, MediaType: image.MediaType})
	}
}

// showPictures puts the latest pictures in the place of what refers to them.
func (l *loop) showPictures(ctx context.Context, items []history.Item) {
	room := maxPictures
	if l.window.tokens > 0 {
		room = min(max(l.window.tokens/windowPerPicture, 1), room)
	}
	shown := map[history.Picture]chat.Part{}
	for i, item := range slices.Backward(items) {
		pictures := item.Pictures()
		if pictures == nil {
			continue
		}
		parts := []chat.Part{chat.TextPart(item.Text())}
		for _, picture := range pictures {
			if room == 0 {
				break
			}
			if part, ok := l.picturePart(ctx, picture); ok {
				parts, shown[picture] = append(parts, part), part
				room--
			}
		}
		items[i].Message = item.WithParts(parts)
		if len(parts) == 1 {
			items[i].Message = item.WithText(item.Text() + "\n" + pictureGone)
		}
	}
	l.pictures = shown
}

func (l *loop) picturePart(ctx context.Context, picture history.Picture) (chat.Part, bool) {
	if part, ok := l.pictures[picture]; ok {
		return part, true
	}
	data, err := l.turn.Picture(ctx, picture.Blob)
	if err != nil {
		return chat.Part{}, false
	}
	url := rawjson.Build("url", "data:"+picture.MediaType+";base64,"+base64.StdEncoding.EncodeToString(data))
	return chat.Part{Type: "image_url", Raw: rawjson.Build("type", "image_url", "image_url", url)}, true
}
