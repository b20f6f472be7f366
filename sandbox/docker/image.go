package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
)

const progressInterval = 2 * time.Second

// A localImage is one that the engine has.
type localImage struct {
	id           string // so that all sandboxes match the trial run, even if the tag moves
	base         string // the id of the image that was asked for, which id may extend
	arch         string
	volumes      []string
	checksHealth bool
}

func (b *backend) obtainImage(ctx context.Context) (localImage, error) {
	found, err := b.client.ImageInspect(ctx, b.Image)
	if errdefs.IsNotFound(err) {
		if err := b.pull(ctx); err != nil {
			return localImage{}, fmt.Errorf("cannot pull the image %s; check its name, and fetch a private one with `docker pull`: %w", b.Image, err)
		}
		found, err = b.client.ImageInspect(ctx, b.Image)
	}
	if err != nil {
		return localImage{}, fmt.Errorf("cannot use the image %q: %w", b.Image, err)
	}
	local := localImage{id: found.ID, base: found.ID, arch: found.Architecture}
	if extended, err := b.client.ImageInspect(ctx, extendedName(found.ID)); err == nil {
		local.id = extended.ID
	}
	if found.Config != nil {
		local.volumes = slices.Sorted(maps.Keys(found.Config.Volumes))
		local.checksHealth = found.Config.Healthcheck != nil
	}
	return local, nil
}

type layerProgress struct{ Current, Total int64 }

func (b *backend) pull(ctx context.Context) error {
	b.Log.Info("pulling the sandbox's image", "image", b.Image)
	stream, err := b.client.ImagePull(ctx, b.Image, image.PullOptions{})
	if err != nil {
		return err
	}
	defer stream.Close()

	layers := map[string]layerProgress{}
	var reported time.Time
	for messages := json.NewDecoder(stream); ; {
		var message struct {
			ID, Status, Error string
			ProgressDetail    layerProgress
		}
		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF):
			b.Log.Info("pulled the sandbox's image", "image", b.Image)
			return nil
		case err != nil:
			return err
		case message.Error != "":
			return errors.New(message.Error)
		case message.Status == "Downloading":
			layers[message.ID] = message.ProgressDetail
		case message.Status == "Download complete":
			layers[message.ID] = layerProgress{layers[message.ID].Total, layers[message.ID].Total}
		}
		if len(layers) > 0 && time.Since(reported) >= progressInterval {
			b.Log.Info("pulling the sandbox's image", "image", b.Image, "progress", progress(layers))
			reported = time.Now()
		}
	}
}

func progress(layers map[string]layerProgress) string {
	var sum layerProgress
	for _, layer := range layers {
		sum.Current += layer.Current
		sum.Total += layer.Total
	}
	return fmt.Sprintf("%d of %d MiB", sum.Current>>20, sum.Total>>20)
}
