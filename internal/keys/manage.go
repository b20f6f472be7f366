package keys

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"toolgate/internal/config"
)

// The reasons for which a change is refused, apart from a *config.Error about
// one of its fields and the store's errors.
var (
	ErrNotFound = errors.New("there is no key of that name")
	ErrExists   = errors.New("belongs to another key; choose a new one")
	ErrReadOnly = errors.New("that key comes from the config file; change it there, and send SIGHUP")
)

// Info describes a key to an operator.
type Info struct {
	Name     string
	Key      *config.Key    // nil if there is a Problem
	FromFile bool           // so it is read-only
	Fields   map[string]any // a stored key's own settings
	Created  time.Time
	Problem  error // why the present settings do not support a stored key
}

// List returns all keys, ordered by name.
func (r *Registry) List() []Info {
	r.mu.RLock()
	defer r.mu.RUnlock()
	list := make([]Info, 0, len(r.file.byName)+len(r.records))
	for name, key := range r.file.byName {
		list = append(list, Info{Name: name, Key: key, FromFile: true})
	}
	for _, rec := range r.records {
		list = append(list, r.describe(rec))
	}
	slices.SortStableFunc(list, func(a, b Info) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// Describe returns the key of that name, or ErrNotFound.
func (r *Registry) Describe(name string) (Info, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if key := r.file.byName[name]; key != nil {
		return Info{Name: name, Key: key, FromFile: true}, nil
	}
	rec, err := r.changeable(name)
	if err != nil {
		return Info{}, err
	}
	return r.describe(rec), nil
}

// Profiles returns those that a key may have, by name. The map is read-only.
func (r *Registry) Profiles() map[string]*config.Profile {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.config.Profiles
}

func (r *Registry) describe(rec record) Info {
	info := Info{Name: rec.Name, Key: r.stored.byName[rec.Name], Fields: rec.Fields, Created: rec.Created}
	if info.Key == nil && !rec.Revoked {
		_, info.Problem = r.resolve(rec)
	}
	return info
}

// Create stores a key with the fields of an entry in the config file. Unless
// they include key or key_sha256, it makes up a secret. The secret is returned
// this once, and is empty if only its hash was given.
func (r *Registry) Create(ctx context.Context, fields map[string]any) (info Info, secret string, err error) {
	entry := patch(nil, fields)
	if entry["key"] == nil && entry["key_sha256"] == nil {
		entry["key"] = newSecret()
	}
	name, _ := entry["name"].(string)
	info, err = r.change(ctx, func() (record, error) {
		if _, stored := r.records[name]; stored || r.file.byName[name] != nil {
			return record{}, fmt.Errorf("the name %q %w", name, ErrExists)
		}
		if name == "" {
			return record{}, &config.Error{Place: "name", Problem: "is missing; give the key a name, as a string"}
		}
		return r.prepare(entry, time.Now().UTC())
	})
	secret, _ = entry["key"].(string)
	return info, secret, err
}

// Update applies a JSON merge patch to a stored key's fields: objects merge,
// lists replace, and null goes back to the profile's value.
func (r *Registry) Update(ctx context.Context, name string, fields map[string]any) (Info, error) {
	return r.change(ctx, func() (record, error) {
		old, err := r.changeable(name)
		if err != nil {
			return record{}, err
		}
		entry := old.entry()
		if fields["key"] != nil {
			delete(entry, "key_sha256")
		}
		entry = patch(entry, fields)
		if entry["name"] != name {
			return record{}, &config.Error{Place: "name", Problem: "cannot change, since spend belongs to it; create another key"}
		}
		return r.prepare(entry, old.Created)
	})
}

// Rotate gives a stored key a new secret, and ends the old one.
func (r *Registry) Rotate(ctx context.Context, name string) (info Info, secret string, err error) {
	secret = newSecret()
	info, err = r.Update(ctx, name, map[string]any{"key": secret})
	return info, secret, err
}

// Revoke removes a stored key.
func (r *Registry) Revoke(ctx context.Context, name string) error {
	_, err := r.change(ctx, func() (record, error) {
		_, err := r.changeable(name)
		return record{Name: name, Revoked: true}, err
	})
	return err
}

func newSecret() string { return "tg-" + rand.Text() + rand.Text()[:14] }

func (r *Registry) changeable(name string) (record, error) {
	rec, stored := r.records[name]
	switch {
	case stored:
		return rec, nil
	case r.file.byName[name] != nil:
		return rec, ErrReadOnly
	default:
		return rec, ErrNotFound
	}
}

// prepare checks an entry, and returns the record that stores it without its secret.
func (r *Registry) prepare(entry map[string]any, created time.Time) (record, error) {
	key, err := r.settings.ResolveKey(entry)
	if err != nil {
		return record{}, err
	}
	if r.file.byName[key.Name] != nil {
		return record{}, ErrReadOnly
	}
	if other := cmp.Or(r.file.byHash[key.SHA256], r.stored.byHash[key.SHA256]); other != nil && other.Name != key.Name {
		return record{}, fmt.Errorf("that secret %w", ErrExists)
	}
	if r.Vet != nil {
		if err := r.Vet(&key); err != nil {
			return record{}, &config.Error{Problem: err.Error()}
		}
	}
	fields := patch(entry, map[string]any{"name": nil, "key": nil, "key_sha256": nil})
	return record{Name: key.Name, SHA256: key.SHA256, Fields: fields, Created: created}, nil
}

func (r *Registry) change(ctx context.Context, decide func() (record, error)) (info Info, err error) {
	err = r.write(ctx, &r.keyLog, decide, func(rec record) {
		r.apply(rec)
		info = r.describe(rec)
	})
	return info, err
}

// write appends what decide returns to a change log, and has commit apply it. decide
// sees the latest state, and is asked again if another replica changes that meanwhile.
func (r *Registry) write(ctx context.Context, to *changeLog, decide func() (record, error), commit func(record)) error {
	r.syncing.Lock()
	defer r.syncing.Unlock()
	for {
		if err := r.catchUp(ctx); err != nil {
			return err
		}
		r.mu.RLock()
		rec, err := decide()
		r.mu.RUnlock()
		if err != nil {
			return err
		}
		rec.Changed = time.Now().UTC()
		added, err := to.append(ctx, rec)
		if err != nil {
			return err
		}
		if added {
			r.mu.Lock()
			commit(rec)
			r.mu.Unlock()
			_ = to.store.Publish(ctx, topic, nil) // the others also poll
			return nil
		}
	}
}

// patch returns a copy of fields with changes applied, as RFC 7386 describes.
func patch(fields, changes map[string]any) map[string]any {
	patched := map[string]any{}
	maps.Copy(patched, fields)
	for name, change := range changes {
		switch change := change.(type) {
		case nil:
			delete(patched, name)
		case map[string]any:
			old, _ := patched[name].(map[string]any)
			patched[name] = patch(old, change)
		default:
			patched[name] = change
		}
	}
	return patched
}
