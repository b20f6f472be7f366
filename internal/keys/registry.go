// Package keys knows who may call the proxy: the keys of the config file, and
// those made through the admin API. It keeps only their hashes. It also knows the
// teams that they belong to, which come from the same two places.
//
// A proxy is open only while it has never known a key. The first key closes
// it, and revoking the last one does not open it again.
package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/store"
)

// The reasons for which Authenticate refuses a token, apart from store.ErrUnavailable.
var (
	ErrInvalid = errors.New("the API key is not valid")
	ErrExpired = errors.New("the API key has expired")
)

const (
	topic        = "keys"
	pollInterval = 500 * time.Millisecond
	// trustFor is how long stored keys are honoured once the store cannot be
	// read, and so the longest that a revoked key can go on working.
	trustFor = 2 * time.Second
)

// Registry is one replica's view of the keys. It is safe for concurrent use.
type Registry struct {
	// Vet, if set before first use, may refuse a key that is being made or changed.
	Vet func(*config.Key) error

	stop func()

	syncing sync.Mutex // held across calls to the store; guards the change logs
	keyLog  changeLog
	teamLog changeLog

	mu       sync.RWMutex
	config   *config.Config
	teams    map[string]record // the stored ones
	settings *config.Config    // config with those teams
	file     table
	stored   table
	records  map[string]record // the stored keys, usable or not
	openKey  *config.Key       // nil once a key has been seen
	readAt   time.Time         // when the store was last read
	failure  error             // why it could not be read since
}

// table holds usable keys.
type table struct{ byName, byHash map[string]*config.Key }

func newTable() table { return table{map[string]*config.Key{}, map[string]*config.Key{}} }

// add keeps the pointer that the key has in earlier, if it has not changed.
func (t table) add(key *config.Key, earlier table) {
	if old := earlier.byName[key.Name]; reflect.DeepEqual(old, key) {
		key = old
	}
	t.byName[key.Name], t.byHash[key.SHA256] = key, key
}

func (t table) remove(name string) {
	if key := t.byName[name]; key != nil {
		delete(t.byHash, key.SHA256)
		delete(t.byName, name)
	}
}

// New reads the stored keys, and follows their changes until Close.
func New(ctx context.Context, s store.Store, cfg *config.Config) (*Registry, error) {
	r := &Registry{
		keyLog: changeLog{store: s, of: "keys"}, teamLog: changeLog{store: s, of: "teams"},
		records: map[string]record{}, teams: map[string]record{}, openKey: cfg.OpenKey(),
	}
	r.Reload(cfg)
	if err := r.Refresh(ctx); err != nil {
		return nil, fmt.Errorf("read the keys: %w", err)
	}
	r.stop = store.Watch(ctx, s, topic, pollInterval, func(ctx context.Context) { _ = r.Refresh(ctx) })
	return r, nil
}

// Close stops following changes.
func (r *Registry) Close() { r.stop() }

// Open reports whether the proxy serves callers who have no key.
func (r *Registry) Open() bool { return r.OpenKey() != nil }

// Several reports whether more than one key can call. In open mode, the callers count as one.
func (r *Registry) Several() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.file.byName)+len(r.stored.byName) > 1
}

// OpenKey returns the identity of those callers, or nil if the proxy is not
// open. The pointer stays the same until a reload.
func (r *Registry) OpenKey() *config.Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.openKey
}

// Authenticate returns the key whose secret is token, without I/O. The pointer
// stays the same until that key changes. While the store cannot be read, only
// the file's keys are honoured, and the error for others is the store's.
func (r *Registry) Authenticate(token string) (*config.Key, error) {
	if token == "" || len(token) > config.MaxKeyLength {
		return nil, ErrInvalid
	}
	hash := config.HashKey(token)
	r.mu.RLock()
	defer r.mu.RUnlock()
	fromFile := r.file.byHash[hash]
	switch key := cmp.Or(fromFile, r.stored.byHash[hash]); {
	case key == nil:
		return nil, ErrInvalid
	case fromFile == nil && r.failure != nil && time.Since(r.readAt) > trustFor:
		return nil, r.failure
	case !key.ExpiresAt.IsZero() && !time.Now().Before(key.ExpiresAt):
		return nil, ErrExpired
	default:
		return key, nil
	}
}

// Lookup returns the usable key of that name, or nil.
func (r *Registry) Lookup(name string) *config.Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.openKey != nil && name == r.openKey.Name {
		return r.openKey
	}
	return cmp.Or(r.file.byName[name], r.stored.byName[name])
}

// Reload takes the file's keys from cfg, and lays stored keys over its profiles.
func (r *Registry) Reload(cfg *config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	file := newTable()
	for i := range cfg.Keys {
		file.add(&cfg.Keys[i], r.file)
	}
	r.config, r.file = cfg, file
	if !cfg.Open() {
		r.openKey = nil
	} else if r.openKey != nil {
		r.openKey = cfg.OpenKey()
	}
	r.rebuild()
}

// rebuild makes the stored keys anew, after a change to what they rest on.
func (r *Registry) rebuild() {
	r.settings = r.config.WithTeams(r.storedTeams())
	earlier := r.stored
	r.stored = newTable()
	for _, rec := range r.records {
		r.enable(rec, earlier)
	}
}

// enable makes a stored key usable, unless the settings no longer support it.
func (r *Registry) enable(rec record, earlier table) {
	if key, err := r.resolve(rec); err == nil {
		r.stored.add(key, earlier)
	}
}

func (r *Registry) resolve(rec record) (*config.Key, error) {
	if r.file.byName[rec.Name] != nil {
		return nil, errors.New("a key of the config file has the same name, and takes its place")
	}
	key, err := r.settings.ResolveKey(rec.entry())
	return &key, err
}

// Refresh catches up with the store now, rather than within the next second.
func (r *Registry) Refresh(ctx context.Context) error {
	r.syncing.Lock()
	defer r.syncing.Unlock()
	return r.catchUp(ctx)
}

// catchUp reads the keys first, so that the team of a new one is among those read after.
func (r *Registry) catchUp(ctx context.Context) error {
	started, keyLog := time.Now(), r.keyLog
	changes, afresh, err := keyLog.read(ctx)
	var teamChanges []record
	var teamsAfresh bool
	if err == nil {
		teamChanges, teamsAfresh, err = r.teamLog.read(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		if ctx.Err() == nil {
			r.failure = fmt.Errorf("stored keys cannot be checked: %w", asUnavailable(err))
		}
		return err
	}
	r.keyLog, r.readAt, r.failure = keyLog, started, nil
	if teamsAfresh {
		clear(r.teams)
	}
	if teamsAfresh || len(teamChanges) > 0 {
		r.applyTeam(teamChanges...)
	}
	if afresh {
		r.records, r.stored = map[string]record{}, newTable()
	}
	for _, rec := range changes {
		r.apply(rec)
	}
	return nil
}

func asUnavailable(err error) error {
	if errors.Is(err, store.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
}

func (r *Registry) apply(rec record) {
	r.openKey = nil
	r.stored.remove(rec.Name)
	delete(r.records, rec.Name)
	if !rec.Revoked {
		r.records[rec.Name] = rec
		r.enable(rec, table{})
	}
}
