package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/restic/chunker"
	"golang.org/x/sync/errgroup"
)

const (
	// A file of up to smallFile bytes goes into a pack, which is closed at packSize.
	smallFile = 256 << 10
	packSize  = 1 << 20

	// A larger file is cut where its contents say, so that an edit moves no cut
	// but those beside it. Changing these costs one more copy of each such file.
	minChunk, maxChunk = 256 << 10, 1 << 20
	chunkBits          = 18
	polynomial         = chunker.Pol(0x3DA3358B4DC173)
)

// ErrNoRoom is Put's refusal of a file that Room does not allow.
var ErrNoRoom = errors.New("there is no room for the file")

// A writer adds contents to an archive, unless they are there already.
type writer struct {
	archive Archive
	origin  string
	askRoom func() int64
	room    int64

	files  map[string]*placed // by hash
	pieces map[string]chunk   // by hash, the chunks of the large ones among them
	pack   []byte
	packed []*placed // those in pack, in order

	puts    errgroup.Group
	named   int             // how many blobs it has begun, with those that it has deleted since
	written map[string]bool // those that are left
}

// placed are contents that the archive has, or will have once their pack is closed.
type placed struct {
	size   int64
	stored string
}

func (w *Workspace) newWriter(ctx context.Context) *writer {
	out := &writer{archive: w.Archive, origin: w.newOrigin(), room: -1, written: map[string]bool{}}
	out.askRoom = func() int64 {
		if w.Room == nil {
			return math.MaxInt64
		}
		return max(w.Room(ctx), 0)
	}
	out.puts.SetLimit(transfers)
	return out
}

// knowOnly makes the contents of trees the known ones, except those in the replaced blobs.
func (w *writer) knowOnly(replaced map[string]bool, trees ...Tree) {
	w.files, w.pieces = make(map[string]*placed, len(trees[0])), map[string]chunk{}
	for _, t := range trees {
		for e := range t.distinct {
			if e.stored != "" && !e.isIn(replaced) {
				w.files[e.SHA256] = &placed{e.Size, e.stored}
			}
			if e.Size <= smallFile {
				continue
			}
			for c := range e.chunks {
				if !replaced[c.blob] {
					w.pieces[c.sha256] = c
				}
			}
		}
	}
}

func (w *writer) reserve(size int) error {
	if w.room < 0 {
		w.room = w.askRoom()
	}
	if int64(size) > w.room {
		return ErrNoRoom
	}
	w.room -= int64(size)
	return nil
}

// add stores size bytes unless they are known, and returns their hash.
func (w *writer) add(ctx context.Context, r io.Reader, size int64) (sum string, err error) {
	if size > smallFile {
		return w.addLarge(ctx, r, size)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(r, data)
	sum = hashOf(data)
	if err != nil || w.files[sum] != nil {
		return sum, err
	}
	return sum, w.addSmall(ctx, data)
}

// addSmall packs a file's contents, under their true hash.
func (w *writer) addSmall(ctx context.Context, data []byte) error {
	if err := w.reserve(len(data)); err != nil {
		return err
	}
	if w.pack == nil && w.named > 0 {
		w.pack = make([]byte, 0, maxHeld) // a save that has filled one blob is likely to fill more
	}
	file := &placed{size: int64(len(data))}
	w.files[hashOf(data)], w.packed, w.pack = file, append(w.packed, file), append(w.pack, data...)
	if len(w.pack) >= packSize {
		w.closePack(ctx)
	}
	return nil
}

func (w *writer) closePack(ctx context.Context) {
	if len(w.pack) == 0 {
		return
	}
	c := w.put(ctx, w.pack)
	for _, file := range w.packed {
		c.size = file.size
		file.stored = c.String()
		c.offset += c.size
	}
	w.pack, w.packed = nil, nil
}

// addLarge stores those chunks of the first size bytes that are new, and returns the hash of them all.
func (w *writer) addLarge(ctx context.Context, r io.Reader, size int64) (sum string, err error) {
	whole, read := sha256.New(), int64(0)
	cutter := chunker.New(io.LimitReader(r, size), polynomial, chunker.WithBoundaries(minChunk, maxChunk), chunker.WithAverageBits(chunkBits))
	var list []string
	for buffer := make([]byte, maxChunk); ; {
		cut, err := cutter.Next(buffer)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", err
		}
		whole.Write(cut.Data)
		read += int64(len(cut.Data))
		piece := hashOf(cut.Data)
		c, known := w.pieces[piece]
		if !known {
			if err := w.reserve(len(cut.Data)); err != nil {
				return "", err
			}
			c = w.put(ctx, bytes.Clone(cut.Data))
			c.sha256 = piece
			w.pieces[piece] = c
		}
		list = append(list, c.String())
	}
	if read != size {
		return "", io.ErrUnexpectedEOF
	}
	sum = hex.EncodeToString(whole.Sum(nil))
	w.files[sum] = &placed{size, strings.Join(list, " ")}
	return sum, nil
}

// put starts writing a blob, and takes data for its own.
func (w *writer) put(ctx context.Context, data []byte) chunk {
	id, size := w.origin+"."+strconv.Itoa(w.named), int64(len(data))
	w.named++
	w.written[id] = true
	w.puts.Go(func() error { return w.archive.Blobs.Put(ctx, w.archive.name(id), bytes.NewReader(data), size) })
	if w.named%transfers == 0 {
		w.room = min(w.room, w.askRoom()) // others write too
	}
	return chunk{blob: id, blobSize: size, size: size}
}

// flush returns once all that was added is stored.
func (w *writer) flush(ctx context.Context) error {
	w.closePack(ctx)
	return w.puts.Wait()
}

// keepOnly deletes the blobs that it wrote and that changes do not refer to, and
// returns the size of the rest. What it fails to delete is left to the collector.
func (w *writer) keepOnly(ctx context.Context, changes Tree) (size int64) {
	_ = w.puts.Wait() // flush has reported it, or the save has failed anyway
	used := changes.blobs()
	for id := range w.written {
		size += used[id]
		if used[id] == 0 {
			_ = w.archive.Blobs.Delete(ctx, w.archive.name(id))
			delete(w.written, id)
		}
	}
	return size
}
