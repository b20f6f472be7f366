package kubernetes

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/sandbox/internal/relay"
)

// The replica has died between making the pod and connecting to it.
func TestBothContainersEndIfNoRelayComes(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	here := strings.NewReplacer(relay.Folder, ".", fmt.Sprintf("sleep %.0f", pendingTimeout.Seconds()), "sleep 0")
	shared := t.TempDir()
	var pod errgroup.Group
	for _, script := range []string{guestScript, anchorScript} {
		container := exec.CommandContext(ctx, "/bin/sh", "-c", here.Replace(script))
		container.Dir = shared
		pod.Go(container.Run)
	}
	if err := pod.Wait(); err != nil {
		t.Errorf("a container did not end by itself, or the guest was started: %v", err)
	}
}
