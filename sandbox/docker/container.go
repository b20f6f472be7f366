package docker

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"toolgate/internal/retry"
	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
)

const (
	engineTimeout = time.Minute
	causeTimeout  = 8 * time.Second // a busy engine tells of a death only after it has cleaned up
)

// A process is a container, attached to.
type process struct {
	*backend
	id        string
	container string
	streams   types.HijackedResponse
	unread    int // of the current frame of standard output
	lastWords launch.LastWords

	closing sync.Once
}

func (b *backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	p := &process{backend: b, id: launch.NewID()}
	config, host, err := b.blueprint(p.name(), spec)
	if err != nil {
		return nil, err
	}
	select {
	case b.starts <- struct{}{}:
		defer func() { <-b.starts }()
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the engine to start other containers: %w", context.Cause(ctx))
	}
	// The engine finishes what it has begun even if we hang up, so each step is
	// seen through: otherwise it could make a container that nobody knows of.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), engineTimeout)
	defer cancel()
	held.Store(p.name(), nil)
	created, err := b.client.ContainerCreate(steady, config, host, nil, nil, p.name())
	if err != nil {
		held.Delete(p.name())
		b.untidy.Store(true)
		return nil, fmt.Errorf("cannot create a container: %w", err)
	}
	p.container = created.ID
	for _, step := range []func(context.Context) error{p.install, p.attach, p.run} {
		if err = context.Cause(ctx); err == nil {
			err = step(steady)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot start a container: %w", err), p.Close())
		}
	}
	if b.untidy.Load() {
		b.tidy(steady)
	}
	return p, nil
}

func (p *process) name() string { return namePrefix + p.id }

func (p *process) install(ctx context.Context) error {
	return p.client.CopyToContainer(ctx, p.container, path.Dir(guestPath), bytes.NewReader(p.guest), container.CopyToContainerOptions{})
}

func (p *process) attach(ctx context.Context) (err error) {
	p.streams, err = p.client.ContainerAttach(ctx, p.container, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil && p.engine.podman { // which builds the container now, but says why it cannot only to a start
		return errors.Join(err, p.run(ctx))
	}
	return err
}

func (p *process) run(ctx context.Context) error {
	return p.client.ContainerStart(ctx, p.container, container.StartOptions{})
}

func (p *process) ID() string { return p.id }

func (p *process) Write(b []byte) (int, error) { return p.streams.Conn.Write(b) }

// Read picks standard output from the engine's frames. Doing so here, and not
// with stdcopy and a pipe, saves every reply a goroutine switch.
func (p *process) Read(b []byte) (int, error) {
	for p.unread == 0 {
		var header [8]byte
		if _, err := io.ReadFull(p.streams.Reader, header[:]); err != nil {
			return 0, err
		}
		size := binary.BigEndian.Uint32(header[4:])
		if stdcopy.StdType(header[0]) == stdcopy.Stdout {
			p.unread = int(size)
		} else if _, err := io.CopyN(&p.lastWords, p.streams.Reader, int64(size)); err != nil {
			return 0, err
		}
	}
	n, err := p.streams.Reader.Read(b[:min(len(b), p.unread)])
	p.unread -= n
	return n, err
}

// Cause reads the engine's recent events, since the container has removed itself.
func (p *process) Cause() error {
	ctx, cancel := context.WithTimeout(context.Background(), causeTimeout)
	defer cancel()
	history, failed := p.client.Events(ctx, events.ListOptions{Since: "1", Filters: filters.NewArgs(filters.Arg("container", p.container))})
	for outOfMemory := false; ; {
		select {
		case err := <-failed:
			if ctx.Err() != nil {
				return nil
			}
			return fmt.Errorf("its engine has stopped: %w", err)
		case event := <-history:
			switch status := event.Actor.Attributes["exitCode"]; {
			case event.Action == events.ActionKill:
				return errors.New("its container was stopped or removed from outside")
			case event.Action == events.ActionOOM:
				outOfMemory = true
			case event.Action == events.ActionDie && outOfMemory:
				return launch.OutOfMemory(p.Limits)
			case event.Action == events.ActionDie:
				return p.lastWords.Explain("exit status " + status)
			}
		}
	}
}

// Close cannot fail: the guest ends with its input, and what the engine does not remove now is swept later.
func (p *process) Close() error {
	p.closing.Do(func() {
		if p.streams.Conn != nil {
			p.streams.Close()
		}
		ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
		defer cancel()
		err := p.remove(ctx, p.container)
		if err == nil {
			err = p.client.VolumeRemove(ctx, p.name(), true)
		}
		held.Delete(p.name())
		if err != nil && !errdefs.IsNotFound(err) {
			p.untidy.Store(true)
			p.Log.Debug("a container is left for the next sweep", "sandbox", p.id, "error", err)
		}
	})
	return nil
}

// remove returns once a container is gone, whoever removes it.
func (b *backend) remove(ctx context.Context, id string) error {
	pause := retry.Backoff{First: 20 * time.Millisecond, Max: time.Second}
	for tries := 1; ; tries++ {
		err := b.client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
		switch {
		case err == nil || errdefs.IsNotFound(err):
			return nil
		case client.IsErrConnectionFailed(err), !errdefs.IsConflict(err) && tries >= 8:
			return err
		}
		// It is removing itself, which Podman reports as a server error.
		if pause.Wait(ctx) != nil {
			return err
		}
	}
}
