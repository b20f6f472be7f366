package audit

import (
	"strings"
	"syscall"
	"testing"

	"toolgate/internal/event"
)

// A limit on file size fails a write half-way, as a full disk does, and needs no privilege.
func TestFullDiskLeavesTheTrailWhole(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, roomy)
	must(t, l.Emit(t.Context(), scope, event.PermissionDecision{Arguments: strings.Repeat("a", 1<<20)}))

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(l.chain.size) + 50, Max: usual.Max}))
	first, second := l.Emit(t.Context(), scope, event.Rollback{}), l.Emit(t.Context(), scope, event.Rollback{})
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if first == nil || second == nil {
		t.Fatalf("got %v and %v, want both writes to fail", first, second)
	}

	emit(t, l, 1)
	if torn := verified(t, dir, 3)[0].Torn; torn != nil {
		t.Errorf("half a record was left at %v", torn)
	}
	if gap := lines(t, l.chain.place.file(1))[1]; !strings.Contains(gap, `"records_lost":2`) {
		t.Errorf("the loss is not recorded: %s", gap)
	}
}
