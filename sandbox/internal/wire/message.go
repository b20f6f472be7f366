package wire

import (
	"encoding/json"
	"time"
)

// Op names an operation.
type Op string

// The operations, each with the field of [Request] that it reads.
const (
	OpHello       Op = "hello"       // Hello
	OpShell       Op = "shell"       // Run
	OpPython      Op = "python"      // Run
	OpPreload     Op = "preload"     // Run
	OpJobs        Op = "jobs"        // nothing; More says that some are working
	OpSkills      Op = "skills"      // File; More asks for its Data
	OpPicture     Op = "picture"     // File
	OpRewrite     Op = "rewrite"     // File
	OpStat        Op = "stat"        // File
	OpRead        Op = "read"        // File
	OpWrite       Op = "write"       // File; Size bytes follow
	OpEdit        Op = "edit"        // File
	OpGlob        Op = "glob"        // File
	OpGrep        Op = "grep"        // File
	OpOpen        Op = "open"        // File; Size bytes follow the reply
	OpStop        Op = "stop"        // Run, whose Timeout is the grace
	OpFreeze      Op = "freeze"      // nothing; it lasts until the stream is closed
	OpScan        Op = "scan"        // Scan; replies continue while More is set, each followed by the contents that it carries
	OpAcknowledge Op = "acknowledge" // Count; frames of Entries follow, that many in all
	OpRestore     Op = "restore"     // Count; the same, and then the files' contents in their order
	OpAccept      Op = "accept"      // as OpAcknowledge, and then for all else that the last scan reported
)

// Request opens a stream from the proxy.
type Request struct {
	Op    Op
	Hello Hello `json:",omitzero"`
	Run   Run   `json:",omitzero"`
	File  File  `json:",omitzero"`
	Scan  Scan  `json:",omitzero"`
	Count int   `json:",omitzero"`
}

// Hello is the first request, and sets the guest up.
type Hello struct {
	Version int
	Env     map[string]string
	Pids    int
	Rlimits Rlimits
}

// Rlimits are resource limits for every command. Zero leaves one as it is.
type Rlimits struct {
	Data      int64
	Processes int64
}

// Run is a shell script or a cell of Python.
type Run struct {
	Source    string
	Stdin     []byte `json:",omitzero"`
	Timeout   time.Duration
	MaxOutput int
	Fresh     bool     `json:",omitzero"`
	Token     string   `json:",omitzero"`
	Tools     []string `json:",omitzero"`
	Egress    bool     `json:",omitzero"`
	Preload   []string `json:",omitzero"`
}

// File holds the arguments of the file operations.
type File struct {
	Path     Name
	Deny     []string `json:",omitzero"`
	Offset   int      `json:",omitzero"`
	Limit    int      `json:",omitzero"`
	MaxBytes int      `json:",omitzero"`
	Size     int64    `json:",omitzero"`
	Old, New string   `json:",omitzero"`
	All      bool     `json:",omitzero"`
	Pattern  string   `json:",omitzero"`
	Include  string   `json:",omitzero"`
	Column   int      `json:",omitzero"`
	Data     []byte   `json:",omitzero"`
	Digest   string   `json:",omitzero"`
}

// Reply answers a request, with Fault or with the fields that suit the operation.
type Reply struct {
	Fault    *Fault   `json:",omitzero"`
	Version  int      `json:",omitzero"`
	Programs []string `json:",omitzero"`
	Exit     Exit     `json:",omitzero"`
	Entry    Entry    `json:",omitzero"`
	Page     Page     `json:",omitzero"`
	Format   Format   `json:",omitzero"`
	Picture  Picture  `json:",omitzero"`
	Count    int      `json:",omitzero"`
	Entries  Entries  `json:",omitzero"`
	Skipped  []int    `json:",omitzero"` // the entries that a restore could not apply
	Why      *Fault   `json:",omitzero"` // for one of those
	Matches  []Match  `json:",omitzero"`
	More     bool     `json:",omitzero"`
}

// Fault is a failed operation. Its message is meant for the model.
type Fault struct {
	Code    string
	Message string
}

func (f *Fault) Error() string { return f.Message }

// The codes of the faults that callers tell apart.
const (
	NotFound   = "not_found"
	Refused    = "refused"
	TooLarge   = "too_large"
	NotPicture = "not_picture"
)

// The limits that a command can run into.
const (
	LimitMemory    = "memory"
	LimitPids      = "pids"
	LimitWorkspace = "workspace_size"
)

// Exit is how a script or a cell ended, with the two ends of its raw output.
type Exit struct {
	Status     int
	Head, Tail []byte `json:",omitzero"`
	Total      int64
	Spill      string `json:",omitzero"` // a file with the first Spilled bytes
	Spilled    int64  `json:",omitzero"`
	TimedOut   bool   `json:",omitzero"`
	Limit      string `json:",omitzero"`
	Reset      bool   `json:",omitzero"`
	Dir        Name   `json:",omitzero"` // where the next script starts; empty if that is as before
}

// Page is a part of a text file, or of a folder's listing.
type Page struct {
	Text        []byte
	Lines, Next int
	Total       int
	Binary      bool `json:",omitzero"`
	Column      int  `json:",omitzero"`
	Unended     bool `json:",omitzero"`
	Damaged     bool `json:",omitzero"`
}

// Format is how a text file is stored.
type Format struct {
	Encoding string
	BOM      bool
	Ending   string
}

// Picture is a PNG or JPEG, with the size of what it was scaled from.
type Picture struct {
	Data          []byte
	Width, Height int
}

// Match is a line that a search found.
type Match struct {
	Path Name
	Line int
	Text string
}

// Callout opens a stream from the guest. With Egress, the bytes of an HTTP
// proxy connection follow. Otherwise it is a tool call, answered by a [Result].
type Callout struct {
	Token     string
	Egress    bool            `json:",omitzero"`
	Tool      string          `json:",omitzero"`
	Arguments json.RawMessage `json:",omitzero"`
}

// Result answers a tool call that code made.
type Result struct {
	Text   string
	Failed bool
}
