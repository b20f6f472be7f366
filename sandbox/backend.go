package sandbox

import (
	"context"
	"io"
)

// A Backend starts guests in isolation, and does nothing else: all work goes
// through the guest. It is safe for concurrent use.
type Backend interface {
	// Start starts one guest. The context bounds the start, not the guest's life.
	Start(ctx context.Context, spec Spec) (Process, error)
	Info() Info
	// Close frees what the guests shared. Close them first.
	Close() error
}

// Spec is what may differ between the sandboxes of one back end.
type Spec struct {
	Mount    string // a host folder to use as the workspace; empty for a disposable one
	ReadOnly bool   // of Mount
}

// A Process is a running guest, reached through its standard streams. Close
// destroys the sandbox with all that runs in it, unblocks Read and Write, and
// may be called more than once.
type Process interface {
	io.ReadWriteCloser
	ID() string
	// Cause says why the streams have ended, such as the limit that killed the
	// guest, or is nil if nothing is known. Call it before Close.
	Cause() error
}

// Limits bound one sandbox. A zero field sets no limit.
type Limits struct {
	Memory        int64   // bytes, with the files of a disposable workspace and of /tmp
	MemoryReserve int64   // bytes that a host under pressure reclaims last
	CPUs          float64 // cores
	PIDs          int     // processes and threads
	Workspace     int64   // bytes in a disposable workspace
}

// Rlimits are what the guest must set on each command that it starts, because
// the back end cannot set them without binding the guest too. Zero sets none.
type Rlimits struct {
	Data      int64 // RLIMIT_DATA
	Processes int   // RLIMIT_NPROC
}

// Info says what a back end really enforces, which may be less than was asked.
type Info struct {
	Kind      string   // native, docker or kubernetes
	Isolation string   // what keeps a sandbox from the host, in words
	LimitedBy string   // what enforces Limits, such as "cgroup v2" or "rlimits"
	Limits    Limits   // those in force
	Rlimits   Rlimits  // the guest's part in enforcing them
	Warnings  []string // each weakness, with its cure
}
