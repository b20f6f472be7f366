package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Key is a caller's identity.
type Key struct {
	Name        string
	SHA256      string // of the secret, in lower-case hex
	ProfileName string
	ExpiresAt   time.Time // zero: never
	Profile     *Profile  // fully merged; keys that override nothing share their profile's

	Teams  []Team // its own first, then each one above it
	Labels map[string]string
	Users  map[string][]Budget // see BudgetsOf
}

// identity is the fields of a key that are not a profile's.
type identity struct {
	Name        string    `koanf:"name"`
	Secret      string    `koanf:"key"`
	SHA256      string    `koanf:"key_sha256"`
	ProfileName string    `koanf:"profile"`
	ExpiresAt   time.Time `koanf:"expires_at"`
	membership
}

// keyEntry is a key as it is written.
type keyEntry struct {
	identity
	Profile
}

// HashKey returns a secret's hash, as key_sha256 takes it.
func HashKey(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// OpenKey returns the identity of callers of a proxy that has no keys.
func (c *Config) OpenKey() *Key {
	return &Key{Name: "open", ProfileName: "default", Profile: c.Profile("default")}
}

// A tenant's name is this and the start of its token's hash.
const tenantPrefix, tenantDigits = "caller-", 24

// Tenant returns the open key under a name of its own, for callers who pay the upstream with token.
func (k Key) Tenant(token string) *Key {
	k.Name = tenantPrefix + HashKey(token)[:tenantDigits]
	return &k
}

// IsTenant reports whether a key's name is one that [Key.Tenant] gives.
func IsTenant(name string) bool {
	return len(name) == len(tenantPrefix)+tenantDigits && strings.HasPrefix(name, tenantPrefix)
}

// ResolveKey makes a key from fields like those of an entry in the file, given
// as encoding/json decodes them. It leaves ${NAME} as it is. Errors are *Error.
func (c *Config) ResolveKey(fields map[string]any) (Key, error) {
	return new(decoder).key(c, "", fields)
}

func (d *decoder) keys(c *Config, entries []deferred) ([]Key, error) {
	var keys []Key
	names, hashes := map[string]bool{}, map[string]string{}
	for i, entry := range entries {
		place := item("keys", i)
		key, err := d.key(c, place, entry.tree)
		switch {
		case err != nil:
			return nil, err
		case names[key.Name]:
			return nil, fault(place, "is a second key named %q; give each its own name", key.Name)
		case hashes[key.SHA256] != "":
			return nil, fault(place, "has the same secret as the key %q; give each its own", hashes[key.SHA256])
		}
		names[key.Name], hashes[key.SHA256] = true, key.Name
		keys = append(keys, key)
	}
	return keys, nil
}

func (d *decoder) key(c *Config, place string, tree any) (Key, error) {
	// The first pass checks every field and finds the profile to lay them over.
	var entry keyEntry
	if err := d.decode(place, tree, &entry); err != nil {
		return Key{}, err
	}
	key, err := entry.identity.resolve(c, place)
	if err != nil {
		return Key{}, err
	}
	d.secrets = append(d.secrets, entry.Secret)

	overrides := maps.Clone(tree.(map[string]any))
	for name := range settingsOf(reflect.TypeFor[identity]()) {
		delete(overrides, name)
	}
	if len(overrides) > 0 {
		key.Profile, err = d.overlay(place, key.Profile, overrides)
	}
	return key, err
}

var (
	hashSyntax   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	secretSyntax = regexp.MustCompile(`^[!-~]+$`)
)

// MaxKeyLength is the length of the longest secret that a key may have.
const MaxKeyLength = 1024

func (id identity) resolve(c *Config, place string) (Key, error) {
	key := Key{Name: id.Name, SHA256: strings.ToLower(id.SHA256), ProfileName: cmp.Or(id.ProfileName, "default"), ExpiresAt: id.ExpiresAt}
	if err := checkName(join(place, "name"), id.Name); err != nil {
		return Key{}, err
	}
	key.Profile = c.Profile(key.ProfileName)
	if key.Profile == nil {
		return Key{}, fault(join(place, "profile"), "is %.80q, which is not a profile; use %s", key.ProfileName, either(slices.Sorted(maps.Keys(c.Profiles))))
	}
	switch {
	case id.Secret == "" && id.SHA256 == "":
		return Key{}, fault(join(place, "key"), "is missing or empty; give a secret, or its hash as key_sha256")
	case id.Secret != "" && id.SHA256 != "":
		return Key{}, fault(join(place, "key_sha256"), "is given as well as key; keep one")
	case id.Secret == "" && !hashSyntax.MatchString(key.SHA256):
		return Key{}, fault(join(place, "key_sha256"), "must be 64 hex digits, as from: printf %%s KEY | sha256sum")
	case id.Secret != "" && (len(id.Secret) > MaxKeyLength || !secretSyntax.MatchString(id.Secret)):
		return Key{}, fault(join(place, "key"), "cannot be sent as a bearer token; use up to %d ASCII characters and no spaces", MaxKeyLength)
	case id.Secret != "":
		key.SHA256 = HashKey(id.Secret)
	}
	err := id.membership.resolve(c, place, &key)
	return key, err
}
