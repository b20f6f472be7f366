package store_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/testenv"
)

func dial(t *testing.T, address string) store.Store {
	t.Helper()
	client, err := store.DialRedis(address)
	if err != nil {
		t.Fatal(err)
	}
	s := store.NewRedis(client)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestSQLite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new folder #1", "store.db")
	db, err := store.OpenSQLite(path)
	if err != nil {
		t.Fatal(err)
	}
	s := store.NewSQLite(db)
	runContract(t, s)

	s.Close()
	if err := s.Ping(t.Context()); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("Ping after Close: %v", err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v; want one that only its owner reads", info, err)
	}
}

func TestSQLiteRemovesExpiredValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := store.OpenSQLite(filepath.Join(t.TempDir(), "store.db"))
		if err != nil {
			t.Fatal(err)
		}
		s := subject{t, store.NewSQLite(db), t.Context(), ""}
		defer s.Close()
		s.put("renewed", "x", time.Second)
		s.must(s.Touch(s.ctx, "", time.Hour, "renewed"))
		for i := range 300 {
			s.put(strconv.Itoa(i), "x", time.Second)
			time.Sleep(time.Second)
		}
		var rows int
		s.must(db.QueryRow("SELECT count(*) FROM store_values").Scan(&rows))
		if rows > 150 || s.get("renewed")[0] == nil {
			t.Errorf("%d rows are left, and the renewed value is %q", rows, s.get("renewed"))
		}
	})
}

func TestAFullRedisTakesUrgentWritesOnly(t *testing.T) {
	t.Parallel()
	s := subject{t, dial(t, testenv.Redis(t, "--maxmemory", "1").URL()), t.Context(), "k"}
	if space, err := s.Space(s.ctx); err != nil || space.Total != 1 || space.Free != 0 {
		t.Errorf("the space is %+v, %v", space, err)
	}
	if err := s.Put(s.ctx, s.space, "a", []byte("x"), 0); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("an ordinary write got %v", err)
	}
	s.ctx = store.Urgent(s.ctx)
	for _, name := range []string{"values come back in the order asked for", "a purge empties one space"} {
		contract[name](s)
	}
	if !s.swap("b", nil, []byte("1"), time.Hour) || !s.swap("b", []byte("1"), []byte("2"), 0) || s.swap("b", nil, nil, 0) || string(s.get("b")[0]) != "2" {
		t.Errorf("urgent swaps left %q", s.get("b"))
	}
}

func TestRedisSurvivesARestart(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	s := dial(t, server.URL())
	runContract(t, s)
	messages := s.Subscribe(t.Context(), "news")

	server.Stop()
	if err := s.Ping(t.Context()); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("Ping while down: %v", err)
	}
	server.Start()
	testenv.Eventually(t, "the subscription to come back", func() bool {
		return s.Publish(t.Context(), "news", nil) == nil && len(messages) > 0
	})
}

func TestRedisOverTLS(t *testing.T) {
	t.Parallel()
	address := testenv.RedisTLS(t)
	runContract(t, dial(t, address))

	untrusted, _, _ := strings.Cut(address, "?")
	if err := dial(t, untrusted).Ping(t.Context()); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("an unknown certificate gave %v", err)
	}
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	runContract(t, dial(t, testenv.RedisCluster(t).URL()))
}

func TestRedisSentinelFailsOver(t *testing.T) {
	t.Parallel()
	servers := testenv.RedisSentinel(t)
	s := subject{t, dial(t, servers.URL()), t.Context(), ""}
	runContract(t, s.Store)

	s.put("kept", "x", 0)
	replica := subject{t, dial(t, servers.Replica.URL()), t.Context(), ""}
	testenv.Eventually(t, "replication", func() bool { return replica.get("kept")[0] != nil })
	servers.Master.Stop()
	testenv.Eventually(t, "the replica to take writes", func() bool {
		swapped, _ := s.Swap(s.ctx, "", "kept", []byte("x"), []byte("x"), 0)
		return swapped
	})
}

func TestASilentRedisIsUnavailable(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	// With the client's own timeouts off, only DialRedis's deadline ends the wait.
	err = dial(t, "redis://"+silent.Addr().String()+"?read_timeout=-1").Ping(t.Context())
	if !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestUnusableRedisAddressesNameTheCure(t *testing.T) {
	for address, want := range map[string]string{
		"redis://:hunter2/@127.0.0.1":               "percent-encode",
		"redis+sentinel://:hunter2@127.0.0.1":       "master_name",
		"rediss://:hunter2@127.0.0.1?ca_file=./nil": "ca_file",
		"redis://:hunter2@127.0.0.1?pool=3":         "pool",
	} {
		_, err := store.DialRedis(address)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestUnmarshalRefusesANewerRecordBeforeReadingIt(t *testing.T) {
	var record struct{ Name string }
	if err := store.Unmarshal("a note", []byte(`{"v":1,"name":"x"}`), 1, &record); err != nil || record.Name != "x" {
		t.Errorf("got %+v, %v", record, err)
	}
	if err := store.Unmarshal("a note", []byte(`{"v":2,"name":["x"]}`), 1, &record); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
