package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"toolgate/internal/event"
	"toolgate/internal/rawjson"
)

type hash [sha256.Size]byte

func (h hash) String() string { return hex.EncodeToString(h[:]) }

func parseHash(text string) (hash, bool) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != sha256.Size {
		return hash{}, false
	}
	return hash(raw), true
}

// A chain appends to one place's files. It is not safe for concurrent use.
type chain struct {
	place
	lock    *flock.Flock
	maxSize int64
	head    hash // of the last record; zero before the first

	number int      // of the newest file
	file   *os.File // nil if the next record starts a new one
	size   int64
	day    int64 // when the file was last written to
}

const maxChains = 1000

var errHeld = errors.New("another process holds the chain")

func lockFreeChain(dir string, maxSize int64) (*chain, error) {
	for id := range maxChains {
		if c, err := lockChain(place{dir, id}, maxSize); !errors.Is(err, errHeld) {
			return c, err
		}
	}
	return nil, fmt.Errorf("%d processes already write to %s; give this one another data_dir", maxChains, dir)
}

func lockChain(p place, maxSize int64) (*chain, error) {
	c := &chain{place: p, lock: flock.New(p.lockFile()), maxSize: maxSize}
	locked, err := c.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, errHeld
	}
	if err := c.resume(); err != nil {
		c.endFile()
		return nil, errors.Join(err, c.lock.Unlock())
	}
	return c, nil
}

// resume finds the last whole record. A torn line after it is left as it is,
// at the end of its file, and the chain goes on in a new one.
func (c *chain) resume() error {
	chains, err := listChains(c.dir)
	if err != nil {
		return err
	}
	for _, number := range slices.Backward(chains[c.id]) {
		c.number = max(c.number, number)
		line, torn, err := lastLine(c.place.file(number))
		if err != nil {
			return err
		}
		if err := checkVersion(line); err != nil {
			return fmt.Errorf("%s: %w", c.place.file(number), err)
		}
		if number == c.number && !torn {
			if err := c.openFile(number); err != nil {
				return err
			}
		}
		if line != nil {
			c.head = sha256.Sum256(line)
			break
		}
	}
	// Going on from the noted head keeps in view whatever was done to the trail while it was shut.
	if noted, ok := c.notedHead(); ok && c.number > 0 {
		c.head = noted
	}
	if err := os.Remove(c.headFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p place) notedHead() (hash, bool) {
	text, _ := os.ReadFile(p.headFile()) // A crash leaves none.
	return parseHash(string(bytes.TrimSpace(text)))
}

func checkVersion(line []byte) error {
	if version := rawjson.Value(line).Get("v").Int(); version > formatVersion {
		return fmt.Errorf("the record has format %d and this Toolgate knows only format %d; upgrade it", version, formatVersion)
	}
	return nil
}

// lastLine returns a file's last whole line, if any, and whether part of another follows it.
func lastLine(name string) (line []byte, torn bool, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, false, err
	}
	for reach := int64(64 << 10); ; reach *= 8 {
		tail := make([]byte, min(reach, info.Size()))
		if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
			return nil, false, err
		}
		end := bytes.LastIndexByte(tail, '\n')
		start := bytes.LastIndexByte(tail[:max(end, 0)], '\n') + 1
		if start == 0 && reach < min(info.Size(), 2*maxLine) {
			continue
		}
		if end < 0 {
			return nil, len(tail) > 0, nil
		}
		return tail[start:end], end+1 < len(tail), nil
	}
}

func dayOf(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }

// append writes a record with one system call. A file holds at most one day's
// records, so that each can expire on time.
func (c *chain) append(r *record) error {
	now := time.Now()
	line := r.finish(now, c.head)
	if c.size > 0 && (c.size+int64(len(line)) > c.maxSize || c.day != dayOf(now)) {
		c.endFile()
	}
	if c.file == nil {
		if err := c.openFile(c.number + 1); err != nil {
			return err
		}
	}
	if _, err := c.file.Write(line); err != nil {
		if c.file.Truncate(c.size) != nil {
			c.endFile() // It ends in a torn line, as after a crash.
		}
		return err
	}
	c.head = sha256.Sum256(line[:len(line)-1])
	c.size += int64(len(line))
	c.day = dayOf(now)
	return nil
}

// note appends an event about the trail itself.
func (c *chain) note(e event.Event) error {
	r := newRecord()
	defer r.release()
	if err := (encoder{}).encode(r, event.Scope{}, e); err != nil {
		return err
	}
	return c.append(r)
}

func (c *chain) openFile(number int) error {
	file, err := os.OpenFile(c.place.file(number), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	c.file, c.number, c.size, c.day = file, number, info.Size(), dayOf(info.ModTime())
	return nil
}

func (c *chain) endFile() {
	if c.file != nil {
		_ = c.file.Close() // Each write has already reported its own failure.
	}
	c.file, c.size = nil, 0
}

func (c *chain) close() error {
	var errs []error
	if c.file != nil {
		errs = append(errs, c.file.Sync())
	}
	c.endFile()
	if c.head != (hash{}) {
		errs = append(errs, os.WriteFile(c.headFile(), []byte(c.head.String()+"\n"), 0o600))
	}
	return errors.Join(append(errs, c.lock.Unlock())...)
}
