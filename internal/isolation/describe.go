package isolation

import (
	"fmt"
	"strings"

	"toolgate/internal/config"
	"toolgate/sandbox"
)

// Describe says in one line which isolation is in force.
func Describe(info sandbox.Info) string {
	return fmt.Sprintf("%s (%s; limits by %s)", info.Kind, info.Isolation, info.LimitedBy)
}

// DescribeLimits says in one line which limits are in force.
func DescribeLimits(info sandbox.Info) string {
	l := info.Limits
	parts := []string{"memory unlimited", "cpus unlimited", "pids unlimited", "workspace unlimited"}
	if info.Rlimits.Data > 0 {
		parts[0] = fmt.Sprintf("memory %s for each process", config.Size(info.Rlimits.Data))
	} else if l.Memory > 0 {
		parts[0] = fmt.Sprint("memory ", config.Size(l.Memory))
	}
	if l.CPUs > 0 {
		parts[1] = fmt.Sprint("cpus ", l.CPUs)
	}
	if l.PIDs > 0 {
		parts[2] = fmt.Sprint("pids ", l.PIDs)
	}
	if l.Workspace > 0 {
		parts[3] = fmt.Sprint("workspace ", config.Size(l.Workspace))
	}
	if l.MemoryReserve == 0 {
		parts = append(parts, "no memory_reserve")
	}
	return strings.Join(parts, ", ")
}
