package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"

	"toolgate/sandbox"
	"toolgate/sandbox/internal/launch"
	"toolgate/sandbox/internal/relay"
)

type object = map[string]any

const (
	sandboxContainer = "sandbox"
	relayContainer   = "relay"

	// Every pod has this label, for the NetworkPolicy and the sweep.
	labelName, labelValue = "app.kubernetes.io/name", "toolgate-sandbox"

	// relayPIDs are the relay's share of what an rlimit counts.
	relayPIDs = 12

	guestPath = relay.Folder + "/guest"
	// pidPath has the pid of the shell that runs the relay.
	pidPath = relay.Folder + "/pid"
	// overPath appears when no relay is to come.
	overPath = relay.Folder + "/over"
	// The kubelet mounts a file of the node's disk that anyone may fill, for a
	// container's last words. This folder keeps it from the sandbox.
	sealedPath = relay.Folder + "/sealed"
)

// The scripts of a pod. A kubelet starts containers in order, and runs the hook
// of one before it starts the next.
var (
	// anchorScript keeps the relay's container until the relay ends, or never comes.
	// The relay's shell ends it at once, unless that shell is itself killed.
	anchorScript = fmt.Sprintf(`trap ': >%s' EXIT; trap 'exit 0' TERM; while sleep %.0f & wait; [ -e %s ] && read -r pid <%s && kill -0 "$pid"; do :; done`,
		overPath, pendingTimeout.Seconds(), relay.Ready, pidPath)
	// prepareScript makes the workspace, which as the top of a volume would belong to root.
	prepareScript = fmt.Sprintf(`mkdir /volume/workspace %[1]s && : >%[1]s/log && chmod 0 %[1]s`, sealedPath)
	// guestScript needs nothing but the shell: without sleep, it spins for a moment.
	guestScript = fmt.Sprintf(`until [ -e %s ]; do [ -e %s ] && exit; sleep 0.05 2>/dev/null; done; exec %s relayed`,
		relay.Ready, overPath, guestPath)
)

// blueprint describes a sandbox's pod, which passes the restricted level of Pod Security.
func (b *backend) blueprint(name string) object {
	user := b.user()
	spec := object{
		"restartPolicy":                 "Never",
		"terminationGracePeriodSeconds": 1, // the guest heeds only SIGKILL
		"hostname":                      launch.Hostname,
		"automountServiceAccountToken":  false,
		"enableServiceLinks":            false,
		// So that looking up a name fails at once.
		"dnsPolicy": "None",
		"dnsConfig": object{"nameservers": []string{"127.0.0.1"}},
		"securityContext": object{
			"runAsNonRoot": true, "runAsUser": user, "runAsGroup": user,
			"seccompProfile": object{"type": "RuntimeDefault"},
		},
		"containers": []object{b.relayContainer(), b.sandboxContainer()},
		"volumes": []object{
			inMemory("guest", 32<<20), inMemory("workspace", b.Limits.Workspace),
			inMemory("tmp", launch.TmpSize(b.Limits)), inMemory("shm", launch.ShmSize(b.Limits)),
		},
	}
	if b.Runtime != "" {
		spec["runtimeClassName"] = b.Runtime
	}
	placement, _ := json.Marshal(b.Template.pod.Spec.placement) // it came from JSON
	_ = json.Unmarshal(placement, &spec)

	extra := b.Template.pod.Metadata
	return object{"apiVersion": "v1", "kind": "Pod", "spec": spec, "metadata": object{
		"name":        name,
		"labels":      overlay(extra.Labels, map[string]string{labelName: labelValue}),
		"annotations": overlay(map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}, extra.Annotations),
	}}
}

// user gives each pod a user of its own, since a node counts processes for each user.
func (b *backend) user() int {
	if chosen := b.Template.pod.Spec.SecurityContext.RunAsUser; chosen != 0 || b.Template.ownUsers() {
		return cmp.Or(chosen, launch.User)
	}
	return 1_000_000 + rand.IntN(1_000_000) // the oldest tar format holds no more than twice that
}

func (b *backend) relayContainer() object {
	c := b.container(relayContainer, anchorScript, object{"memory": "8Mi", "cpu": "5m"}, object{"memory": "64Mi", "cpu": "500m"})
	c["lifecycle"] = object{"postStart": object{"exec": object{"command": shell(prepareScript)}}}
	c["volumeMounts"] = []object{{"name": "guest", "mountPath": relay.Folder}, {"name": "workspace", "mountPath": "/volume"}}
	return c
}

func (b *backend) sandboxContainer() object {
	// A request that is left out would be as large as its limit.
	requests, limits := object{"memory": strconv.FormatInt(b.Limits.MemoryReserve, 10), "cpu": "10m"}, object{}
	if b.Limits.Memory > 0 {
		limits["memory"] = strconv.FormatInt(b.Limits.Memory, 10)
	}
	if b.Limits.CPUs > 0 {
		limits["cpu"] = fmt.Sprintf("%.0fm", b.Limits.CPUs*1000)
	}
	c := b.container(sandboxContainer, guestScript, requests, limits)
	c["workingDir"] = sandbox.Workspace
	c["env"] = []object{{"name": "USER", "value": "sandbox"}} // since no passwd file has the user
	c["terminationMessagePath"] = sealedPath + "/log"
	c["volumeMounts"] = []object{
		{"name": "guest", "mountPath": relay.Folder, "readOnly": true},
		{"name": "workspace", "mountPath": sandbox.Workspace, "subPath": "workspace"},
		{"name": "tmp", "mountPath": "/tmp"},
		{"name": "shm", "mountPath": "/dev/shm"},
	}
	return c
}

func (b *backend) container(name, script string, requests, limits object) object {
	extra := b.Template.container(name)
	return object{
		"name":                     name,
		"image":                    cmp.Or(extra.Image, b.Image),
		"imagePullPolicy":          cmp.Or(extra.ImagePullPolicy, "IfNotPresent"),
		"command":                  shell(script),
		"terminationMessagePolicy": "FallbackToLogsOnError",
		"resources":                object{"requests": overlay(requests, extra.Resources.Requests), "limits": overlay(limits, extra.Resources.Limits)},
		"securityContext": object{
			"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": object{"drop": []string{"ALL"}},
		},
	}
}

func shell(script string) []string { return []string{"/bin/sh", "-c", script} }

func inMemory(name string, size int64) object {
	volume := object{"medium": "Memory"}
	if size > 0 {
		volume["sizeLimit"] = strconv.FormatInt(size, 10)
	}
	return object{"name": name, "emptyDir": volume}
}

func overlay[V any](lower, upper map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, lower)
	maps.Copy(both, upper)
	return both
}
