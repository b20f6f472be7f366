package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/docker/api/types/container"
)

// extendedName names the image that Extend makes from another. It has the id,
// so that packages never meet another Python than the one that they were built for.
func extendedName(baseID string) string {
	return fmt.Sprintf("toolgate-packages:%.16s", strings.TrimPrefix(baseID, "sha256:"))
}

// Extend lays a tar archive over options.Image, in place of any earlier one, and
// returns the name of the result. Back ends that are made from then on for that
// image, on that engine, use the result instead.
func Extend(ctx context.Context, options Options, archive io.Reader) (name string, err error) {
	opened, err := New(ctx, options)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	b := opened.(*backend)
	created, err := b.client.ContainerCreate(ctx, &container.Config{Image: b.image.base, Entrypoint: []string{"/bin/sh"}},
		&container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return "", err
	}
	defer func() {
		err = errors.Join(err, b.client.ContainerRemove(context.WithoutCancel(ctx), created.ID, container.RemoveOptions{RemoveVolumes: true}))
	}()
	if err := b.client.CopyToContainer(ctx, created.ID, "/", archive, container.CopyToContainerOptions{AllowOverwriteDirWithFile: true}); err != nil {
		return "", err
	}
	name = extendedName(b.image.base)
	_, err = b.client.ContainerCommit(ctx, created.ID, container.CommitOptions{Reference: name})
	return name, err
}
