// Package kubernetes makes sandboxes from pods, so that a cluster schedules them.
//
// The guest is sent to each pod through the API server, and so is all that the
// proxy says to it. The proxy therefore needs no privilege, the image needs
// nothing of ours, and the pod needs no network: it is refused if it has one.
package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/guestbin"
)

// ErrNoMounts is why a pod cannot have a folder of the proxy's as its workspace.
var ErrNoMounts = errors.New("a pod runs on another machine than the proxy, and cannot mount its folders")

// Options configure the back end.
type Options struct {
	// Kubeconfig is the file that names the cluster. If empty, the cluster is the
	// one that this program runs in, else that of KUBECONFIG or ~/.kube/config.
	Kubeconfig string
	Namespace  string // empty for this program's own, or that of the current context
	Image      string
	Runtime    string // a RuntimeClass; empty for the cluster's default
	Template   Template
	Limits     sandbox.Limits
	Log        *slog.Logger
}

type backend struct {
	Options
	api    *api
	beacon *beacon
	info   sandbox.Info

	stopSweeping context.CancelFunc
	sweeper      sync.WaitGroup

	mu     sync.Mutex
	guests map[string][]byte // by architecture, since nodes may differ
}

// New connects to the cluster, and from then on sweeps up after dead replicas.
func New(ctx context.Context, options Options) (sandbox.Backend, error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	api, err := connect(options.Kubeconfig, options.Namespace)
	if err != nil {
		return nil, err
	}
	b := &backend{Options: options, api: api, guests: map[string][]byte{}}
	if err = b.sweep(ctx); err == nil {
		b.beacon, err = openBeacon(ctx, api)
	}
	if err != nil {
		api.close()
		return nil, err
	}
	b.info = b.describe()
	ctx, b.stopSweeping = context.WithCancel(context.WithoutCancel(ctx))
	b.sweeper.Go(func() { b.keepSweeping(ctx) })
	return b, nil
}

func (b *backend) describe() sandbox.Info {
	info := sandbox.Info{
		Kind: "kubernetes",
		Isolation: fmt.Sprintf("%s on %s in the namespace %s, restricted pods, network proved closed",
			b.Image, cmp.Or(b.Runtime, "the default runtime"), b.api.namespace),
		LimitedBy: "the kubelet",
		Limits:    b.Limits,
	}
	// A pod cannot limit its processes. An rlimit can, but it counts for each user of a node.
	switch {
	case b.Limits.PIDs == 0:
	case b.Template.sharesUser():
		info.Limits.PIDs = 0
		info.Warnings = append(info.Warnings, "pids is not in force, since the pod template has all sandboxes share a user; set hostUsers: false there, or the kubelet's podPidsLimit")
	default:
		info.Rlimits.Processes = b.Limits.PIDs + relayPIDs
	}
	if !b.api.inCluster {
		info.Warnings = append(info.Warnings, fmt.Sprintf("the proxy is outside the cluster, so %s may be out of a pod's reach even without a NetworkPolicy; see that one is enforced, or run the proxy in the cluster", b.beacon.address))
	}
	return info
}

func (b *backend) guest(ctx context.Context, arch string) (_ []byte, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.guests[arch] == nil {
		b.guests[arch], err = guestbin.For(ctx, arch, b.Log)
	}
	return b.guests[arch], err
}

func (b *backend) Info() sandbox.Info { return b.info }

func (b *backend) Close() error {
	b.stopSweeping()
	b.sweeper.Wait()
	b.api.close()
	return b.beacon.close()
}
