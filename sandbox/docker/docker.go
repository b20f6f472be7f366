// Package docker makes sandboxes from containers, on Docker or Podman.
//
// A container runs nothing but the guest, attached to this program through its
// standard streams. The guest is copied in through the engine, so the engine
// may be on another machine, and the image needs only a shell.
package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"sync/atomic"
	"time"

	"github.com/docker/docker/client"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/guestbin"
)

// ErrNoEngine means that no engine is set up on this machine.
var ErrNoEngine = errors.New("no Docker or Podman engine was found; start one, or set DOCKER_HOST")

const answerTimeout = 15 * time.Second

// Options configure the back end.
type Options struct {
	// Host is the engine's address. If empty, it is that of DOCKER_HOST, else of
	// the current Docker context, else the first usual socket that exists.
	Host    string
	Image   string
	Runtime string // such as runsc; empty for the engine's default
	Network string // empty or "none" for no network
	Limits  sandbox.Limits
	Log     *slog.Logger // for the progress of slow first steps
}

type backend struct {
	Options
	client *client.Client
	engine engine
	image  localImage
	guest  []byte // a tar archive
	info   sandbox.Info

	starts chan struct{} // a token for each start under way
	untidy atomic.Bool   // a call has failed since the last sweep, and may have left something
}

// New connects to the engine, pulls the image if need be, and sweeps what a
// killed predecessor left behind.
func New(ctx context.Context, options Options) (sandbox.Backend, error) {
	options.Network = cmp.Or(options.Network, "none")
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	at, err := locate(options.Host, os.Getenv, usualSockets(os.Getenv))
	if err != nil {
		return nil, err
	}
	b := &backend{Options: options}
	if b.client, err = at.connect(); err != nil {
		return nil, fmt.Errorf("cannot use the engine at %s: %w", at.host, err)
	}
	if err := b.prepare(ctx); err != nil {
		return nil, errors.Join(err, b.client.Close())
	}
	return b, nil
}

func (b *backend) prepare(ctx context.Context) (err error) {
	if b.engine, err = inspectEngine(ctx, b.client, b.Runtime); err != nil {
		return err
	}
	// An engine given more at once finishes none sooner, and all of them late.
	b.starts = make(chan struct{}, max(4, 2*b.engine.NCPU))
	b.info = b.engine.describe(b.Options)
	b.tidy(ctx)
	if b.image, err = b.obtainImage(ctx); err != nil {
		return err
	}
	guest, err := guestbin.For(ctx, b.image.arch, b.Log)
	if err != nil {
		return err
	}
	b.guest, err = archive(guest)
	return err
}

func archive(guest []byte) ([]byte, error) {
	var buffer bytes.Buffer
	buffer.Grow(len(guest) + 4096)
	w := tar.NewWriter(&buffer)
	if err := w.WriteHeader(&tar.Header{Name: path.Base(guestPath), Mode: 0o555, Size: int64(len(guest))}); err != nil {
		return nil, err
	}
	_, err := w.Write(guest)
	err = errors.Join(err, w.Close())
	return buffer.Bytes(), err
}

func (b *backend) Info() sandbox.Info { return b.info }

func (b *backend) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	b.tidy(ctx)
	return b.client.Close()
}

func (b *backend) tidy(ctx context.Context) {
	if err := b.sweep(ctx); err != nil {
		b.Log.Warn("could not look for leftover containers, or remove them", "error", err)
	}
}
