package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/sandbox"
)

func withTemplate(t *testing.T, manifest string) *backend {
	t.Helper()
	template, err := ParseTemplate([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return &backend{Options: Options{Image: "base", Runtime: "gvisor", Template: template, Limits: sandbox.Limits{PIDs: 64, CPUs: 0.5}}, api: &api{inCluster: true}}
}

func TestTemplateAddsToThePod(t *testing.T) {
	b := withTemplate(t, `
apiVersion: v1
kind: Pod
metadata: {labels: {team: data, app.kubernetes.io/name: escapes-the-policy}}
spec:
  nodeSelector: {pool: sandboxes}
  tolerations: [{key: sandboxes, operator: Exists}]
  imagePullSecrets: [{name: registry}]
  containers:
    - {name: relay, image: busybox}
    - {name: sandbox, resources: {requests: {cpu: 100m}, limits: {example.com/gpu: 1}}}`)
	manifest, _ := json.Marshal(b.blueprint("name"))
	for path, want := range map[string]string{
		"metadata.labels":                      `{"app.kubernetes.io/name":"toolgate-sandbox","team":"data"}`,
		"spec.nodeSelector.pool":               "sandboxes",
		"spec.tolerations.0.key":               "sandboxes",
		"spec.imagePullSecrets.0.name":         "registry",
		"spec.runtimeClassName":                "gvisor",
		"spec.containers.#.image":              `["busybox","base"]`,
		"spec.containers.1.resources.limits":   `{"cpu":"500m","example.com/gpu":1}`,
		"spec.containers.1.resources.requests": `{"cpu":"100m","memory":"0"}`,
	} {
		if got := gjson.GetBytes(manifest, path).String(); got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
}

func TestTemplateIsReadAsEditorsSaveIt(t *testing.T) {
	const plain = "metadata:\n  labels:\n    tier: 1\n"
	for _, manifest := range []string{"\uFEFF" + plain, strings.ReplaceAll(plain, "\n", "\r\n"), "# a pod\n---\n" + plain + "---\n", `{"metadata": {"labels": {"tier": "1"}}}`} {
		if got := withTemplate(t, manifest).Template.pod.Metadata.Labels["tier"]; got != "1" {
			t.Errorf("%q gave the label %q", manifest, got)
		}
	}
}

func TestTemplateCannotWeakenASandbox(t *testing.T) {
	for manifest, want := range map[string]string{
		`spec: {hostNetwork: true}`:                                                  "hostNetwork",
		`spec: {automountServiceAccountToken: true}`:                                 "automountServiceAccountToken",
		`spec: {shareProcessNamespace: true}`:                                        "shareProcessNamespace",
		`spec: {volumes: [{name: host, hostPath: {path: /}}]}`:                       "volumes",
		`spec: {containers: [{name: sandbox, securityContext: {privileged: true}}]}`: "securityContext",
		`spec: {containers: [{name: sandbox, resources: {limits: {memory: 9Gi}}}]}`:  "sandbox settings",
		`spec: {containers: [{name: sidecar}]}`:                                      "sidecar",
		`nodeSelector: {pool: misplaced}`:                                            "and in spec: nodeSelector",
		"spec: {}\n---\nspec: {nodeSelector: {pool: a}}":                             "more than one document",
		`[`: "yaml",
	} {
		if _, err := ParseTemplate([]byte(manifest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want an error about %s", manifest, err, want)
		}
	}
}

func TestPidsAreClaimedOnlyWhereEachSandboxIsCountedAlone(t *testing.T) {
	for manifest, want := range map[string]bool{
		``:                         true,
		`spec: {hostUsers: false}`: true,
		`spec: {securityContext: {runAsUser: 1000}}`:                   false,
		`spec: {securityContext: {runAsUser: 1000}, hostUsers: false}`: true,
	} {
		info := withTemplate(t, manifest).describe()
		if info.Limits.PIDs > 0 != want || info.Rlimits.Processes > 0 != want || len(info.Warnings) == 0 != want {
			t.Errorf("with %q, got %+v", manifest, info)
		}
	}
}

func TestSweepSparesPodsThatAReplicaMayWant(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	endedAt := func(clock string) string {
		return `, "containerStatuses": [{"state": {"terminated": {"finishedAt": "2030-01-01T` + clock + `Z"}}}]`
	}
	for _, c := range []struct {
		created, status string
		leftover        bool
	}{
		{"01:00:00", `"Running"`, false},
		{"11:58:30", `"Pending"`, false},
		{"11:50:00", `"Pending"`, true},
		{"01:00:00", `"Failed"` + endedAt("11:59:58"), false},
		{"01:00:00", `"Succeeded"` + endedAt("11:59:30"), true},
		{"11:59:00", `"Failed"`, true},
	} {
		var p pod
		err := json.Unmarshal([]byte(`{"metadata": {"creationTimestamp": "2030-01-01T`+c.created+`Z"}, "status": {"phase": `+c.status+`}}`), &p)
		if err != nil || p.leftover(now) != c.leftover {
			t.Errorf("%+v: got the opposite, or %v", c, err)
		}
	}
}
