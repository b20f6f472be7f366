package config

import (
	"regexp"
	"time"
)

// Sandbox is where tools run.
type Sandbox struct {
	Backend           string            `koanf:"backend" oneof:"auto,docker,native,kubernetes"`
	Image             string            `koanf:"image"`
	Runtime           string            `koanf:"runtime"`
	Network           string            `koanf:"network"`
	PoolSize          int               `koanf:"pool_size" range:"0..10000"`
	Max               int               `koanf:"max" range:"1..100000"`
	IdleTimeout       time.Duration     `koanf:"idle_timeout" range:"1ms.."`
	Memory            Size              `koanf:"memory" range:"16MiB.."`
	MemoryReserve     Size              `koanf:"memory_reserve"`
	CPUs              float64           `koanf:"cpus" range:"0.01..1024"`
	PIDs              int               `koanf:"pids" range:"16..1000000"`
	BackgroundTimeout time.Duration     `koanf:"background_timeout"`
	Preload           []string          `koanf:"preload"`
	WorkspaceSize     Size              `koanf:"workspace_size" range:"64KiB.."`
	Env               map[string]string `koanf:"env"`
	Kubernetes        Kubernetes        `koanf:"kubernetes"`
}

// Kubernetes is where, and how, sandboxes run as pods.
type Kubernetes struct {
	Namespace   string `koanf:"namespace"`
	PodTemplate string `koanf:"pod_template"` // a manifest, or the path of one
}

var moduleName = regexp.MustCompile(`^\w+(\.\w+)*$`)

func (s Sandbox) check() error {
	switch {
	case s.MemoryReserve > s.Memory:
		return fault("sandbox.memory_reserve", "is %s, more than sandbox.memory; use at most %s", s.MemoryReserve, s.Memory)
	case s.Image == "":
		return fault("sandbox.image", "is empty; name an image such as python:3.13-slim")
	case s.Network == "":
		return fault("sandbox.network", "is empty; write none, or the name of a Docker network")
	}
	for i, name := range s.Preload {
		if !moduleName.MatchString(name) {
			return fault(item("sandbox.preload", i), "is %q; write a module as import takes it, such as matplotlib.pyplot", name)
		}
	}
	return checkVariables("sandbox.env", s.Env)
}
