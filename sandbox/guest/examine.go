//go:build linux

package guest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/sandbox/internal/wire"
)

// An examiner turns what a scan has found into entries, in order of path.
type examiner struct {
	ctx context.Context
	wire.Scan
	access *access
	began  time.Time
	firsts map[string]wire.Entry // of the files with several names
	buffer []byte
	sha    hash.Hash
	sum    [sha256.Size]byte
}

// examine returns a path's entry. If that is to be reported with its contents,
// they come too, and are good until the next call.
func (x *examiner) examine(found *stamped, r *record) (entry wire.Entry, contents []byte, err error) {
	name := wire.Name(found.name)
	switch {
	case found.removed:
		return wire.Entry{Path: name, Kind: wire.KindRemoved}, nil, nil
	case found.link != "":
		entry = x.firsts[found.link]
		entry.Path = name
		if entry.Kind == wire.KindFile {
			entry.Link = wire.Name(found.link)
		}
		return entry, nil, nil
	case found.omitted != "":
		entry = x.omit(name, found.omitted)
	case r.stamp == found.sum() && (!x.Carries(r.current) || !x.Full && r.current == r.stored):
		entry = r.current
	default:
		if entry, contents, err = x.read(found); err != nil {
			reason, err := excuse(found.name, err)
			if err != nil {
				return entry, nil, err
			}
			entry = x.omit(name, reason)
		}
		if entry == r.stored {
			entry = r.stored // shares its strings
		}
		r.current, r.stamp = entry, 0
		if found.settled(x.began) && entry.Kind != wire.KindOmitted && entry.Kind != wire.KindRemoved {
			r.stamp = found.sum()
		}
	}
	if found.shared != (identity{}) {
		x.firsts[found.name] = entry
	}
	return entry, contents, nil
}

func (x *examiner) omit(name wire.Name, reason string) wire.Entry {
	if x.Plain {
		return wire.Entry{Path: name, Kind: wire.KindRemoved}
	}
	return wire.Entry{Path: name, Kind: wire.KindOmitted, Reason: reason}
}

func (x *examiner) read(found *stamped) (wire.Entry, []byte, error) {
	entry := wire.Entry{Path: wire.Name(found.name), Mode: found.mode & uint32(fs.ModePerm)}
	switch found.mode & unix.S_IFMT {
	case unix.S_IFDIR:
		entry.Kind = wire.KindDir
		return entry, nil, nil
	case unix.S_IFLNK:
		target, err := x.access.root.Readlink(found.name)
		return wire.Entry{Path: entry.Path, Kind: wire.KindSymlink, Target: wire.Name(target)}, nil, err
	}
	entry.Kind = wire.KindFile
	fd, opened, err := x.open(found)
	if err != nil {
		return entry, nil, err
	}
	defer unix.Close(fd)
	if entry.SHA256, entry.Size, err = x.hash(fd, found.size); err != nil {
		return entry, nil, err
	}
	if !x.Plain && (entry.Size != found.size || stampAt(fd) != opened) {
		return entry, nil, unix.EAGAIN
	}
	if x.Carries(entry) {
		return entry, x.buffer[:entry.Size], nil
	}
	return entry, nil, nil
}

// open also returns the stamp that the file keeps for as long as nobody writes to it.
func (x *examiner) open(found *stamped) (fd int, opened stamp, err error) {
	dir, base, err := x.access.parent(found.name)
	if err != nil {
		return 0, opened, err
	}
	x.access.grant(found.name, fs.FileMode(found.mode).Perm(), 0o400)
	fd, err = unix.Openat(dir, base, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil && found.mode&0o400 == 0 {
		return fd, stampAt(fd), nil // the grant has changed it
	}
	return fd, found.stamp, err
}

func stampAt(fd int) stamp {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // the zero stamp matches no other
	return stampOf(&st)
}

// hash reads up to size bytes. If they fit in the buffer, they are left there.
func (x *examiner) hash(fd int, size int64) (sum string, read int64, err error) {
	if want := min(size, max(x.Inline, 64<<10)); int64(len(x.buffer)) < want {
		x.buffer = make([]byte, want)
	}
	x.sha.Reset()
	for read < size {
		if x.ctx.Err() != nil {
			return "", 0, context.Cause(x.ctx)
		}
		part := x.buffer[read%int64(len(x.buffer)):]
		n, err := unix.Read(fd, part[:min(int64(len(part)), size-read)])
		if err != nil {
			return "", 0, err
		}
		if n == 0 {
			break
		}
		x.sha.Write(part[:n])
		read += int64(n)
	}
	return hex.EncodeToString(x.sha.Sum(x.sum[:0])), read, nil
}
