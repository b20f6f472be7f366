package run

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"toolgate/internal/blob"
	"toolgate/internal/store"
)

// inlineLimit is the most that each part of a record keeps in the store.
const inlineLimit = 16 << 10

// A parcel is a value of any size: a small one itself, or else the name of its blob.
type parcel struct {
	Value json.RawMessage `json:"value,omitempty"`
	Blob  string          `json:"blob,omitempty"`
}

func (p parcel) IsZero() bool { return p.Value == nil && p.Blob == "" }

func blobPrefix(key, id string) string { return blob.KeyPrefix(key) + "runs/" + id + "/" }

// pack makes a parcel of a value of the run id.
func (r *Runner) pack(ctx context.Context, key, id string, value any) (parcel, error) {
	data, err := encode(value)
	if err != nil || len(data) <= inlineLimit {
		return parcel{Value: data}, err
	}
	// The sweep is due before the blob is written, so that none is ever forgotten.
	if err := r.sweepAt(ctx, key, id, time.Now().Add(leaseTime+storeTimeout)); err != nil {
		return parcel{}, err
	}
	name := blobPrefix(key, id) + rand.Text() + ".json"
	return parcel{Blob: name}, r.Blobs.Put(ctx, name, bytes.NewReader(data), int64(len(data)))
}

func (r *Runner) unpack(ctx context.Context, p parcel, into any) error {
	if p.Blob == "" {
		return json.Unmarshal(p.Value, into)
	}
	content, err := r.Blobs.Get(ctx, p.Blob)
	if err != nil {
		return fmt.Errorf("reading a run's %s: %w", p.Blob, err)
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err != nil {
		return fmt.Errorf("%w: reading a run's %s: %w", store.ErrUnavailable, p.Blob, err)
	}
	return json.Unmarshal(data, into)
}

// encode leaves "<" alone, so that messages come back in the bytes they had.
func encode(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}
