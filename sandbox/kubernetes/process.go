package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"toolgate/internal/retry"
	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
	"toolgate/sandbox/internal/relay"
)

const (
	// pendingTimeout leaves an autoscaler the time to add a node.
	pendingTimeout = 2 * time.Minute
	causeTimeout   = 8 * time.Second
)

// relayScript says which guest the node needs, receives it, and runs it as the
// relay. However that ends, so does the container.
const relayScript = `trap 'kill 1' EXIT; echo $$ >` + pidPath + ` && uname -m && read -r size && head -c "$size" >` + guestPath +
	` && chmod 555 ` + guestPath + ` && ` + guestPath + ` relay `

var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// A process is a pod, with the stream to its relay.
type process struct {
	*backend
	id     string
	node   string // its address
	stream *stream

	closing sync.Once
	closed  chan struct{}
	beating sync.WaitGroup
}

func (b *backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	if spec.Mount != "" {
		return nil, ErrNoMounts
	}
	p := &process{backend: b, id: launch.NewID(), closed: make(chan struct{})}
	for _, step := range []func(context.Context) error{p.create, p.awaitRunning, p.connect} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot start a pod in the namespace %s: %w", b.api.namespace, err), p.Close())
		}
	}
	p.beating.Go(p.beat)
	return p, nil
}

func (p *process) ID() string { return p.id }

func (p *process) name() string { return "toolgate-" + strings.ReplaceAll(p.id, "_", "-") }

// create is seen through even if the caller leaves, or the pod could appear after its deletion.
func (p *process) create(ctx context.Context) error {
	return p.api.create(context.WithoutCancel(ctx), p.blueprint(p.name()))
}

func (p *process) awaitRunning(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, pendingTimeout, fmt.Errorf("it is still pending after %v", pendingTimeout))
	defer cancel()
	last, err := p.await(ctx, func(state pod) bool { return state.obstacle() != nil || state.Status.Phase == "Running" })
	if err != nil && errors.Is(err, context.Cause(ctx)) {
		return fmt.Errorf("%w: %s", err, last.delay())
	}
	p.node = last.Status.HostIP
	return cmp.Or(err, last.obstacle())
}

// await returns the first state of the pod that will do, or else the last that
// it saw. It asks again and again, which unlike a watch outlasts the API server.
// Its pauses grow with the wait, since doubling them would delay every start.
func (p *process) await(ctx context.Context, done func(pod) bool) (last pod, err error) {
	last.Metadata.Name = p.name()
	var outage error
	for began := time.Now(); ; {
		switch state, err := p.api.get(ctx, p.name()); {
		case statusOf(err) == http.StatusNotFound:
			return last, errDeleted
		case err == nil && done(state):
			return state, nil
		case err == nil:
			last, outage = state, nil
		case ctx.Err() == nil:
			outage = err
		}
		if err := retry.Sleep(ctx, min(100*time.Millisecond+time.Since(began)/20, time.Second)); err != nil {
			return last, cmp.Or(outage, err)
		}
	}
}

// connect starts the relay, which starts the guest only in a pod that has no network.
func (p *process) connect(ctx context.Context) (err error) {
	if p.stream, err = p.api.exec(ctx, p.name(), relayContainer, shell(relayScript+p.beacon.targets(p.node))); err != nil {
		return fmt.Errorf("the API server does not connect to it: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = p.stream.conn.Close() })()
	verdict, err := p.sendGuest(ctx)
	address, reached := strings.CutPrefix(verdict, relay.Reached)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	case reached:
		return fmt.Errorf("it can reach %s, so its network is open; add a NetworkPolicy that denies all traffic to pods with the label %s=%s, "+
			"as the Helm chart does, and use a network plugin that enforces policies, such as Calico or Cilium", address, labelName, labelValue)
	case verdict != relay.Isolated:
		return fmt.Errorf("its relay says %q", verdict)
	}
	return nil
}

// sendGuest returns the relay's verdict on the network.
func (p *process) sendGuest(ctx context.Context) (string, error) {
	machine, err := p.stream.line()
	if err != nil {
		return "", fmt.Errorf("%w; %s", p.stream.lastWords.Explain(err.Error()), toolsCure)
	}
	arch, known := architectures[machine]
	if !known {
		return "", fmt.Errorf("its node is of the kind %q; have the pod template select nodes with amd64 or arm64", machine)
	}
	guest, err := p.guest(ctx, arch)
	if err != nil {
		return "", err
	}
	// If sending fails, the relay's last words say why.
	_ = cmp.Or(p.stream.send(fmt.Appendln(nil, len(guest))), p.stream.send(guest))
	verdict, err := p.stream.line()
	if err != nil {
		return "", p.stream.lastWords.Explain(err.Error())
	}
	return verdict, nil
}

// beat keeps the pod alive, and with it any idle connection on the way there.
func (p *process) beat() {
	for ticks := time.Tick(relay.Heartbeat); ; {
		select {
		case <-p.closed:
			return
		case <-ticks:
			_, _ = p.Write(nil) // a failure shows in Read
		}
	}
}

func (p *process) Read(b []byte) (int, error) { return p.stream.Read(b) }

func (p *process) Write(b []byte) (int, error) {
	if err := p.stream.send(relay.AppendFrame(nil, b)); err != nil {
		return 0, err
	}
	return len(b), nil
}

// Cause waits for the kubelet to report the end, which takes it a second or two.
func (p *process) Cause() error {
	_ = p.stream.conn.Close() // so that the guest ends, if only its side of the stream broke
	ctx, cancel := context.WithTimeoutCause(context.Background(), causeTimeout, errors.New("the connection to its pod broke"))
	defer cancel()
	if _, err := p.api.get(ctx, p.name()); err != nil && statusOf(err) == 0 {
		return err // at once, since the pool takes this sandbox for alive meanwhile
	}
	last, err := p.await(ctx, func(state pod) bool { return state.ending(p.Limits) != nil })
	cause := cmp.Or(err, last.ending(p.Limits))
	if fault := p.stream.fault.Load(); fault != nil && errors.Is(cause, errDisconnected) {
		return fmt.Errorf("%w (%w)", cause, *fault)
	}
	return cause
}

// Close cannot fail: the pod ends with its stream, and what is not deleted now is swept later.
func (p *process) Close() error {
	p.closing.Do(func() {
		close(p.closed)
		if p.stream != nil {
			_ = p.stream.conn.Close()
		}
		p.beating.Wait()
		if err := p.api.remove(context.Background(), p.name()); err != nil {
			p.Log.Debug("a pod is left for the next sweep", "sandbox", p.id, "error", err)
		}
	})
	return nil
}
