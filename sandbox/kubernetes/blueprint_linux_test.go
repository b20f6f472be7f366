package kubernetes

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"toolgate/sandbox/internal/relay"
)

// container runs one of a pod's scripts in the folder shared, with pause in place of its long sleep.
func container(t *testing.T, shared, script, pause string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	here := strings.NewReplacer(relay.Folder, ".", fmt.Sprintf("sleep %.0f", pendingTimeout.Seconds()), pause)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", here.Replace(script))
	cmd.Dir = shared
	return cmd
}

// The replica has died between making the pod and connecting to it.
func TestBothContainersEndIfNoRelayComes(t *testing.T) {
	shared := t.TempDir()
	var pod errgroup.Group
	for _, script := range []string{guestScript, anchorScript} {
		pod.Go(container(t, shared, script, "sleep 0").Run)
	}
	if err := pod.Wait(); err != nil {
		t.Errorf("a container did not end by itself, or the guest was started: %v", err)
	}
}

// A runtime may kill the relay's shell when the replica's connection ends, and then no trap runs.
func TestThePodLastsJustAsLongAsTheRelaysShell(t *testing.T) {
	shared := t.TempDir()
	shell := container(t, shared, "echo $$ >"+pidPath+"; : >"+relay.Ready+"; echo; read -r never", "")
	_, _ = shell.StdinPipe()
	started, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = started.Read(make([]byte, 1))

	anchor := container(t, shared, anchorScript, "echo")
	looks, _ := anchor.StdoutPipe()
	if err := anchor.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(looks, make([]byte, 3)); err != nil {
		t.Errorf("the container ended while the relay was alive: %v", err)
	}
	_ = shell.Process.Kill()
	_ = shell.Wait()
	_, _ = io.Copy(io.Discard, looks)
	if err := anchor.Wait(); err != nil {
		t.Errorf("the container did not end by itself: %v", err)
	}
}
