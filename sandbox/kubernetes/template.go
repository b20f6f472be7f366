package kubernetes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	yamlstream "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// A Template is what an operator adds to each pod. It has room for nothing that
// would weaken a sandbox. The zero Template adds nothing.
type Template struct{ pod templatePod }

type templatePod struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"` // has no effect, but is in most manifests
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		placement
		SecurityContext struct {
			RunAsUser int `json:"runAsUser"`
		} `json:"securityContext"`
		Containers []templateContainer `json:"containers"`
	} `json:"spec"`
}

// placement goes into a pod's spec as it is, for the API server to check.
type placement struct {
	NodeSelector              json.RawMessage `json:"nodeSelector,omitempty"`
	Affinity                  json.RawMessage `json:"affinity,omitempty"`
	Tolerations               json.RawMessage `json:"tolerations,omitempty"`
	TopologySpreadConstraints json.RawMessage `json:"topologySpreadConstraints,omitempty"`
	ImagePullSecrets          json.RawMessage `json:"imagePullSecrets,omitempty"`
	PriorityClassName         string          `json:"priorityClassName,omitempty"`
	SchedulerName             string          `json:"schedulerName,omitempty"`
	HostUsers                 *bool           `json:"hostUsers,omitempty"`
}

type templateContainer struct {
	Name            string `json:"name"`
	Image           string `json:"image"`
	ImagePullPolicy string `json:"imagePullPolicy"`
	Resources       struct {
		Requests object `json:"requests"`
		Limits   object `json:"limits"`
	} `json:"resources"`
}

const templateFields = "a template may have metadata.labels and metadata.annotations, and in spec: nodeSelector, affinity, " +
	"tolerations, topologySpreadConstraints, imagePullSecrets, priorityClassName, schedulerName, hostUsers, " +
	"securityContext.runAsUser, and containers with name, image, imagePullPolicy and resources"

// ParseTemplate reads the manifest of a pod, in YAML or JSON.
func ParseTemplate(manifest []byte) (Template, error) {
	var t Template
	if err := yaml.UnmarshalStrict(manifest, &t.pod); err != nil {
		problem := err.Error()
		if _, last, ok := strings.Cut(problem, "json: "); ok {
			problem = last
		}
		return Template{}, fmt.Errorf("%s; %s", problem, templateFields)
	}
	if hasSecondDocument(manifest) {
		return Template{}, errors.New("it has more than one document; keep the pod's alone")
	}
	for _, c := range t.pod.Spec.Containers {
		switch {
		case c.Name != sandboxContainer && c.Name != relayContainer:
			return Template{}, fmt.Errorf("a pod has no container %q; name %s or %s", c.Name, sandboxContainer, relayContainer)
		case c.Name == sandboxContainer && (c.Image != "" || c.Resources.Limits["memory"] != nil || c.Resources.Limits["cpu"] != nil):
			return Template{}, fmt.Errorf("the container %s has its image and its limits on memory and cpu from the sandbox settings; set them there", c.Name)
		}
	}
	return t, nil
}

func hasSecondDocument(manifest []byte) bool {
	var first, second any
	documents := yamlstream.NewDecoder(bytes.NewReader(manifest))
	return documents.Decode(&first) == nil && documents.Decode(&second) == nil && second != nil
}

func (t Template) container(name string) templateContainer {
	for _, c := range t.pod.Spec.Containers {
		if c.Name == name {
			return c
		}
	}
	return templateContainer{}
}

// ownUsers reports whether each pod has a user namespace.
func (t Template) ownUsers() bool { return t.pod.Spec.HostUsers != nil && !*t.pod.Spec.HostUsers }

// sharesUser reports whether all sandboxes on a node are one user to its kernel.
func (t Template) sharesUser() bool {
	return t.pod.Spec.SecurityContext.RunAsUser != 0 && !t.ownUsers()
}
