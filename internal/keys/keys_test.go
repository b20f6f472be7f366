package keys_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/keys"
	"toolgate/internal/store"
	"toolgate/internal/store/storetest"
)

type fields = map[string]any

const fileKey = "TOOLGATE_KEYS=[{name: ops, key: file-secret}]"

func settings(t *testing.T, environ ...string) *config.Config {
	t.Helper()
	cfg, err := config.Load(config.Source{Environ: environ, Flags: config.Flags{DataDir: t.TempDir()}})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func replica(t *testing.T, s store.Store, environ ...string) *keys.Registry {
	t.Helper()
	r, err := keys.New(t.Context(), s, settings(t, environ...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func create(t *testing.T, r *keys.Registry, f fields) string {
	t.Helper()
	_, secret, err := r.Create(t.Context(), f)
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

func authenticate(t *testing.T, r *keys.Registry, token string, want error) *config.Key {
	t.Helper()
	key, err := r.Authenticate(token)
	if !errors.Is(err, want) {
		t.Fatalf("Authenticate gave %v, want %v", err, want)
	}
	return key
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestChangesReachEveryReplicaInTwoSecondsWithoutBroadcasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &storetest.Lossy{Store: storetest.New(t)}
		a, b := replica(t, s), replica(t, s)

		first := create(t, a, fields{"name": "team"})
		authenticate(t, a, first, nil)
		time.Sleep(2 * time.Second)
		authenticate(t, b, first, nil)

		_, second, err := b.Rotate(t.Context(), "team")
		wantError(t, err, nil)
		time.Sleep(2 * time.Second)
		authenticate(t, a, first, keys.ErrInvalid)
		authenticate(t, a, second, nil)

		wantError(t, a.Revoke(t.Context(), "team"), nil)
		time.Sleep(2 * time.Second)
		authenticate(t, b, second, keys.ErrInvalid)
	})
}

func TestAReplicaCutOffFromTheStoreHonoursOnlyFileKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &storetest.Lossy{Store: storetest.New(t)}
		r := replica(t, s, fileKey)
		secret := create(t, r, fields{"name": "team"})

		s.Down.Store(true)
		time.Sleep(2*time.Second + time.Millisecond)
		authenticate(t, r, secret, store.ErrUnavailable)
		authenticate(t, r, "file-secret", nil)

		s.Down.Store(false)
		time.Sleep(time.Second)
		authenticate(t, r, secret, nil)
	})
}

func TestAProxyThatHasKnownAKeyStaysClosed(t *testing.T) {
	s := storetest.New(t)
	r := replica(t, s)
	if !r.Open() || r.OpenKey().Name != "open" {
		t.Fatal("a proxy without keys is not open")
	}
	create(t, r, fields{"name": "team"})
	wantError(t, r.Revoke(t.Context(), "team"), nil)
	r.Reload(settings(t))
	if r.Open() || replica(t, s).Open() {
		t.Error("revoking the last key opened the proxy")
	}

	r = replica(t, storetest.New(t), fileKey)
	r.Reload(settings(t))
	if authenticate(t, r, "file-secret", keys.ErrInvalid); r.Open() {
		t.Error("a reload without keys opened the proxy")
	}
}

func TestOnlyAHashIsStored(t *testing.T) {
	s := storetest.New(t)
	secret := create(t, replica(t, s), fields{"name": "team"})
	values, err := s.Get(t.Context(), "", "keys/1")
	if stored := string(values[0]); err != nil || strings.Contains(stored, secret) || !strings.Contains(stored, config.HashKey(secret)) {
		t.Errorf("the store holds %s, %v", stored, err)
	}
	authenticate(t, replica(t, s), config.HashKey(secret), keys.ErrInvalid)
}

func TestAKeyEndsWhenItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := replica(t, storetest.New(t))
		secret := create(t, r, fields{"name": "team", "expires_at": time.Now().Add(time.Second).Format(time.RFC3339)})
		authenticate(t, r, secret, nil)
		time.Sleep(time.Second)
		authenticate(t, r, secret, keys.ErrExpired)
	})
}

func TestUpdateIsAMergePatch(t *testing.T) {
	r := replica(t, storetest.New(t))
	secret := create(t, r, fields{"name": "team", "tools": []any{"web"}, "limits": fields{"iterations": 3, "sandboxes": 2}})
	_, err := r.Update(t.Context(), "team", fields{"tools": nil, "limits": fields{"iterations": 5}})
	wantError(t, err, nil)
	if p := authenticate(t, r, secret, nil).Profile; len(p.Tools) != 3 || p.Limits.Iterations != 5 || p.Limits.Sandboxes != 2 {
		t.Errorf("tools %v, limits %+v", p.Tools, p.Limits)
	}
}

func TestRefusedChangesChangeNothing(t *testing.T) {
	r, ctx := replica(t, storetest.New(t), fileKey), t.Context()
	secret := create(t, r, fields{"name": "team"})
	before := authenticate(t, r, secret, nil)
	r.Vet = func(key *config.Key) error {
		if key.Profile.Instructions != "" {
			return errors.New("vetoed")
		}
		return nil
	}
	for _, taken := range []fields{{"name": "team"}, {"name": "ops"}, {"name": "x", "key": "file-secret"}, {"name": "x", "key": secret}} {
		_, _, err := r.Create(ctx, taken)
		wantError(t, err, keys.ErrExists)
	}
	for _, bad := range []fields{{"name": "other"}, {"profile": "none"}, {"budget": 1}, {"key_sha256": nil}, {"instructions": "x"}} {
		if _, err := r.Update(ctx, "team", bad); !errors.As(err, new(*config.Error)) {
			t.Errorf("%v gave %v", bad, err)
		}
	}
	wantError(t, r.Revoke(ctx, "ops"), keys.ErrReadOnly)
	wantError(t, r.Revoke(ctx, "nobody"), keys.ErrNotFound)
	if authenticate(t, r, secret, nil) != before || len(r.List()) != 2 {
		t.Errorf("the keys are now %+v", r.List())
	}
}

func TestOneOfTwoRacingReplicasGetsAName(t *testing.T) {
	s := storetest.New(t)
	var wg sync.WaitGroup
	var created atomic.Int32
	for range 2 {
		r := replica(t, s)
		wg.Go(func() {
			for i := range 30 {
				if _, _, err := r.Create(t.Context(), fields{"name": fmt.Sprint("k", i)}); err == nil {
					created.Add(1)
				}
			}
		})
	}
	wg.Wait()
	if listed := len(replica(t, s).List()); created.Load() != 30 || listed != 30 {
		t.Errorf("%d were created, and a new replica lists %d", created.Load(), listed)
	}
}

func TestReloadLaysStoredKeysOverTheNewProfiles(t *testing.T) {
	r := replica(t, storetest.New(t), fileKey, "TOOLGATE_PROFILES__CI__LIMITS__ITERATIONS=2")
	secret := create(t, r, fields{"name": "team", "profile": "ci"})
	unchanged := authenticate(t, r, "file-secret", nil)

	r.Reload(settings(t, fileKey, "TOOLGATE_PROFILES__CI__LIMITS__ITERATIONS=7"))
	if got := authenticate(t, r, secret, nil).Profile.Limits.Iterations; got != 7 {
		t.Errorf("iterations = %d", got)
	}
	if authenticate(t, r, "file-secret", nil) != unchanged {
		t.Error("an unchanged key has a new pointer")
	}

	r.Reload(settings(t, fileKey))
	authenticate(t, r, secret, keys.ErrInvalid)
	if problem := r.List()[1].Problem; problem == nil || !strings.Contains(problem.Error(), `"ci"`) {
		t.Errorf("a key whose profile is gone has the problem %v", problem)
	}
}

func TestReplicasAgreeAfterTheStoreLosesAChange(t *testing.T) {
	s := storetest.New(t)
	a := replica(t, s)
	kept, lost := create(t, a, fields{"name": "kept"}), create(t, a, fields{"name": "lost"})
	wantError(t, s.Delete(t.Context(), "", "keys/2"), nil)
	later := create(t, replica(t, s), fields{"name": "later"})

	wantError(t, a.Refresh(t.Context()), nil)
	authenticate(t, a, kept, nil)
	authenticate(t, a, later, nil)
	authenticate(t, a, lost, keys.ErrInvalid)
}

func TestANewerRecordIsRefused(t *testing.T) {
	s := storetest.New(t)
	wantError(t, s.Put(t.Context(), "", "keys/1", []byte(`{"v":2}`), 0), nil)
	_, err := keys.New(t.Context(), s, config.Default())
	wantError(t, err, store.ErrNewerFormat)
}
