package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"toolgate/internal/retry"
)

const (
	sweepInterval = 15 * time.Second
	// abandonedAfter is far longer than a living owner leaves a pod pending.
	abandonedAfter = 2 * pendingTimeout
)

func (b *backend) keepSweeping(ctx context.Context) {
	for retry.Sleep(ctx, sweepInterval) == nil {
		if err := b.sweep(ctx); err != nil && ctx.Err() == nil {
			b.Log.Warn("could not remove leftover pods", "error", err)
		}
	}
}

// sweep deletes the pods that are of no more use to any replica. It need not
// know whose they are, since a pod stops running when its replica does.
func (b *backend) sweep(ctx context.Context) error {
	pods, err := b.api.list(ctx, labelName+"="+labelValue, "status.phase!=Running")
	if err != nil {
		return fmt.Errorf("cannot list the pods of the namespace %s: %w", b.api.namespace, err)
	}
	for _, p := range pods {
		if p.leftover(time.Now()) {
			err = errors.Join(err, b.api.remove(ctx, p.Metadata.Name))
		}
	}
	return err
}

// leftover leaves a living owner the time to read why its pod has ended.
func (p pod) leftover(now time.Time) bool {
	last := p.Metadata.CreationTimestamp
	for _, c := range p.Status.ContainerStatuses {
		if ended := c.State.Terminated; ended != nil && ended.FinishedAt.After(last) {
			last = ended.FinishedAt
		}
	}
	switch p.Status.Phase {
	case "Succeeded", "Failed":
		return now.Sub(last) > causeTimeout
	case "Pending":
		return now.Sub(last) > abandonedAfter
	}
	return false
}
