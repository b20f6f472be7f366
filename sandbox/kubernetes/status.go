package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
)

// A pod is what the API server reports of one, as far as it matters here.
type pod struct {
	Metadata struct {
		Name                                 string
		CreationTimestamp, DeletionTimestamp time.Time
	}
	Status struct {
		remark
		Phase, HostIP     string
		Conditions        []condition
		ContainerStatuses []containerStatus
	}
}

// A remark is the cluster's own account of a state.
type remark struct{ Reason, Message string }

func (r remark) String() string {
	return strings.TrimSuffix(strings.TrimSpace(r.Reason+": "+r.Message), ":")
}

type condition struct {
	remark
	Type, Status string
}

type containerStatus struct {
	Name, Image string
	State       struct {
		Waiting    *remark
		Terminated *struct {
			remark
			ExitCode   int
			FinishedAt time.Time
		}
	}
}

var errDeleted = errors.New("its pod was deleted from outside")

const toolsCure = "the relay's image needs sh, sleep, mkdir, chmod, uname and head; the pod template can name another, such as busybox"

// obstacle returns the reason, if any, why a new pod will never run.
func (p pod) obstacle() error {
	if err := p.dismissal(); err != nil {
		return err
	}
	for _, c := range p.Status.ContainerStatuses {
		waiting, ended := cmp.Or(c.State.Waiting, &remark{}), c.State.Terminated
		switch {
		case strings.Contains(waiting.Reason, "Image"):
			return fmt.Errorf("cannot pull the image %s; check its name, and give the pod template imagePullSecrets for a private one: %s", c.Image, waiting)
		case strings.HasSuffix(waiting.Reason, "Error"):
			return fmt.Errorf("the container %s cannot be made: %s", c.Name, waiting)
		case ended != nil && c.Name == relayContainer:
			return fmt.Errorf("%s: %s", toolsCure, ended.remark)
		case ended != nil:
			return fmt.Errorf("the image %s does not start; does it have /bin/sh? %s", c.Image, ended.remark)
		}
	}
	return nil
}

// delay says what a pending pod is waiting for.
func (p pod) delay() string {
	for _, c := range p.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			return "no node takes it; add nodes, or loosen the pod template: " + c.String()
		}
	}
	return "its image may still be on its way, or its runtime or network may fail; see `kubectl events --for pod/" + p.Metadata.Name + "`"
}

// dismissal returns what, if anything, has ended the pod from outside.
func (p pod) dismissal() error {
	for _, c := range p.Status.Conditions {
		if c.Type == "DisruptionTarget" && c.Status == "True" {
			return fmt.Errorf("its pod was evicted (%s)", c.remark)
		}
	}
	switch {
	case p.Status.Phase == "Failed" && p.Status.Reason != "":
		return fmt.Errorf("its node turned its pod away (%s)", p.Status.remark)
	case !p.Metadata.DeletionTimestamp.IsZero():
		return errDeleted
	}
	return nil
}

var errDisconnected = errors.New("the connection to its pod broke; the cluster's API server or its kubelet may have restarted")

// ending returns why a pod's guest has ended, or nil while the cluster does not know.
func (p pod) ending(limits sandbox.Limits) error {
	if err := p.dismissal(); err != nil {
		return err
	}
	for _, c := range p.Status.ContainerStatuses {
		switch ended := c.State.Terminated; {
		case c.Name != sandboxContainer || ended == nil:
		case ended.ExitCode == 0: // which it does when its input ends
			return errDisconnected
		case ended.Reason == "OOMKilled":
			return launch.OutOfMemory(limits)
		default:
			var words launch.LastWords
			fmt.Fprint(&words, ended.Message)
			return words.Explain(fmt.Sprint("exit status ", ended.ExitCode))
		}
	}
	return nil
}
