//go:build linux

package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// Each script gets a new shell, so none can spoil the next. The shell takes on
// the state that the last one saved, and saves its own as it exits, even if the
// script replaces the trap. The script comes in a variable, where `pkill -f`
// cannot match it, and all this is one line, so that its lines count from 1.
const (
	shellPrelude = `__script=$__SCRIPT __state=$__STATE __proxy=$__PROXY; unset __SCRIPT __STATE __PROXY; ` +
		`eval "$__state" 2>/dev/null; eval "$__proxy"; ` +
		`__save() { __save() { :; }; { printf '%%s\0' "$PWD"; export -p; printf '\0'; } >&%d; }; ` +
		`trap '{ __save; } 2>/dev/null' EXIT; ` +
		`eval "$__script"; { __status=$?; set +x; __save; } 2>/dev/null; exit $__status`

	maxState = 96 << 10 // it too travels in a variable
)

// A shell runs scripts, and carries their folder and exported variables over.
type shell struct {
	*launcher

	mu    sync.Mutex
	saved shellState
}

type shellState struct {
	dir     string
	exports string // as `export -p` prints them
	proxied bool   // they include the guest's HTTP_PROXY
}

func (s shellState) usable() bool {
	return path.IsAbs(s.dir) && unix.Access(s.dir+"/.", unix.X_OK) == nil
}

func (s *shell) run(ctx context.Context, run wire.Run) (exit wire.Exit, err error) {
	job := s.begin()
	defer job.finish()
	proxy, err := s.outlet.proxyURL(run)
	if err != nil {
		return exit, err
	}
	stdin, err := memoryFile(run.Stdin)
	if err != nil {
		return exit, err
	}
	defer stdin.Close()
	saved, err := memoryFile(nil)
	if err != nil {
		return exit, err
	}
	defer saved.Close()
	output := newCapture(run.MaxOutput)
	tap, stdout, err := newTap(output)
	if err != nil {
		return exit, err
	}

	dir, env := s.resume(run, proxy)
	files := make([]*os.File, s.stateDescriptor()+1)
	files[0], files[1], files[2], files[len(files)-1] = stdin, stdout, stdout, saved
	child, err := job.launch(fmt.Sprintf(shellPrelude, len(files)-1), dir, env, files)
	_ = stdout.Close()
	if err != nil {
		return exit, err
	}

	ctx, cancel := context.WithTimeout(ctx, run.Timeout)
	defer cancel()
	select {
	case <-child.exited:
	case <-ctx.Done():
		exit.TimedOut = true
		job.mark.kill(0)
		s.signal(child, unix.SIGKILL) // in case it has changed its mark
		<-child.exited
	}
	exit.Status = child.status
	tap.redirect(nil)
	output.finish(&exit)
	job.blame(&exit)
	if !run.Fresh {
		exit.Dir = wire.Name(s.remember(saved, proxy != ""))
	}
	return exit, nil
}

// stateDescriptor is one that scripts are unlikely to use. Only bash goes beyond 9.
func (s *shell) stateDescriptor() int {
	if path.Base(s.shell) == "bash" {
		return 19
	}
	return 7
}

// resume returns the folder and the environment in which to start a shell.
func (s *shell) resume(run wire.Run, proxy string) (dir string, env []string) {
	var state shellState
	if !run.Fresh {
		s.mu.Lock()
		state = s.saved
		s.mu.Unlock()
	}
	env = []string{"SHELL=" + s.shell} // or bash would look the user up to find it
	if state.exports == "" {
		env = append(env, s.env.pairs()...)
	}
	if !state.usable() {
		state.dir = wire.Workspace
		state.exports += "\nPWD=" + wire.Workspace
	}
	var setProxy string
	if proxy != "" {
		setProxy = "export " + strings.Join(proxyVariables, "="+proxy+" ") + "=" + proxy
	} else if state.proxied {
		setProxy = "unset " + strings.Join(proxyVariables, " ")
	}
	return state.dir, append(env, "__SCRIPT="+run.Source, "__STATE="+state.exports, "__PROXY="+setProxy)
}

// remember keeps the state that a shell saved, if it saved all of it, and
// returns the folder in which the next will start.
func (s *shell) remember(saved *os.File, proxied bool) string {
	text, _ := io.ReadAll(io.NewSectionReader(saved, 0, maxState))
	s.mu.Lock()
	defer s.mu.Unlock()
	if parts := strings.Split(string(text), "\x00"); len(parts) == 3 {
		s.saved = shellState{dir: parts[0], exports: parts[1], proxied: proxied}
	}
	if dir, err := followLinks(s.saved.dir); err == nil && s.saved.usable() && len(dir) <= wire.MaxPath {
		return dir
	}
	return wire.Workspace
}

// memoryFile returns a file with no name, which works even when /tmp is full.
func memoryFile(contents []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("call", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "call")
	if _, err := file.WriteAt(contents, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
