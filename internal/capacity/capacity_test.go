package capacity

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"toolgate/internal/blob"
	"toolgate/internal/chat"
	"toolgate/internal/disk"
	"toolgate/internal/store"
	"toolgate/internal/store/storetest"
)

// smallDisk is a folder of blobs on a disk of a given size that holds nothing else.
type smallDisk struct {
	blob.Store
	size int64
}

func (d smallDisk) Space() disk.Space {
	space := disk.Space{Free: d.size, Total: d.size}
	for info := range d.List(context.Background(), "") {
		space.Free -= info.Size
	}
	return space
}

func options(t *testing.T, diskSize, limit int64, shared bool) Options {
	dir := t.TempDir()
	blobs, err := blob.Open(t.Context(), "", dir)
	if err != nil {
		t.Fatal(err)
	}
	return Options{storetest.New(t), smallDisk{blobs, diskSize}, dir, func() bool { return shared }, func(string) int64 { return limit }, slog.New(slog.DiscardHandler)}
}

// fill stores a MiB at a time, on each replica in turn, until it is refused.
func fill(t *testing.T, key string, replicas ...*Guard) (mib int, refusal *chat.Error) {
	for ; ; mib++ {
		g := replicas[mib%len(replicas)]
		if err := g.Admit(t.Context(), key, 1<<20); err != nil {
			refusal, _ = errors.AsType[*chat.Error](err)
			return mib, refusal
		}
		if err := g.Blobs().Put(t.Context(), fmt.Sprint(blob.KeyPrefix(key), mib), bytes.NewReader(make([]byte, 1<<20)), 1<<20); err != nil {
			t.Fatal(err)
		}
	}
}

type fullStore struct{ store.Store }

func (fullStore) Space(context.Context) (disk.Space, error) { return disk.Space{Total: 1 << 20}, nil }

func TestAFullRedisRefusesNewWorkButLeavesNoFileOutOfACheckpoint(t *testing.T) {
	o := options(t, 1<<30, 0, true)
	o.Records = fullStore{o.Records}
	g := New(o)
	if err, room := g.Admit(t.Context(), "k", 0), g.RoomForCheckpoint(t.Context(), "k", 1<<20); err == nil || room < 1<<20 {
		t.Errorf("new work got %v, and a checkpoint %d bytes", err, room)
	}
}

func TestAKeysLimitHoldsAcrossReplicasUntilItDeletes(t *testing.T) {
	o := options(t, 1<<30, 5<<20, true)
	a, b := New(o), New(o)
	if mib, refusal := fill(t, "k", a, b); mib < 5 || mib > 6 || refusal.Status != 413 || refusal.Code != "storage_full" {
		t.Fatalf("stored %d MiB, and then got %+v", mib, refusal)
	}
	if err := a.Admit(t.Context(), "other", 1<<20); err != nil {
		t.Errorf("another key got %v", err)
	}
	for n := range 2 {
		if err := a.Blobs().Delete(t.Context(), fmt.Sprint(blob.KeyPrefix("k"), n)); err != nil {
			t.Fatal(err)
		}
	}
	if err := a.Admit(t.Context(), "k", 1<<20); err != nil {
		t.Errorf("after deleting: %v", err)
	}
}

func TestTheOnlyKeyFillsADiskUpToItsReserve(t *testing.T) {
	g := New(options(t, 20<<20, 0, false))
	if mib, refusal := fill(t, "k", g); mib != 18 || refusal.Status != 503 || g.Full(t.Context()) == nil {
		t.Errorf("stored %d MiB, and then got %+v", mib, refusal)
	}
	if _, err := g.Purge(t.Context(), "k"); err != nil || g.Full(t.Context()) != nil {
		t.Errorf("after a purge: %v, %v", err, g.Full(t.Context()))
	}
}

func TestOneOfSeveralKeysLeavesRoomForTheOthers(t *testing.T) {
	g := New(options(t, 40<<20, 0, true))
	if mib, refusal := fill(t, "greedy", g); mib < 28 || refusal.Status != 413 || g.Full(t.Context()) != nil {
		t.Errorf("stored %d MiB, and then got %+v", mib, refusal)
	}
	if mib, _ := fill(t, "modest", g); mib < 3 {
		t.Errorf("the next key stored %d MiB", mib)
	}
}

func TestSharesLeaveRoomForANewcomer(t *testing.T) {
	for _, limit := range []int64{2, 3, 10, 1000} {
		var s Shares
		grab := func(key string, shared bool) (n int64) {
			for s.Take(key, 1, limit, shared) {
				n++
			}
			return n
		}
		if greedy := grab("greedy", true); greedy < limit/2 || greedy < limit*8/9-1 || grab("modest", true) == 0 {
			t.Errorf("of %d, one key took %d and left nothing, or too much", limit, greedy)
		}
		s.Return("greedy", s.held["greedy"])
		s.Return("modest", s.held["modest"])
		if alone := grab("alone", false); alone != limit || len(s.held) != 1 {
			t.Errorf("of %d, the only key took %d", limit, alone)
		}
	}
}
