package account

import (
	"bytes"
	"context"
	"io"
	"strings"

	"toolgate/budgets"
	"toolgate/internal/blob"
)

// Archive returns the part of blobs in which the ledger keeps its rows.
func Archive(blobs blob.Store) budgets.Archive { return archive{blobs} }

const archiveFolder = "ledger/"

type archive struct{ blobs blob.Store }

func (a archive) Put(ctx context.Context, name string, data []byte) error {
	return a.blobs.Put(ctx, archiveFolder+name, bytes.NewReader(data), int64(len(data)))
}

func (a archive) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return a.blobs.Get(ctx, archiveFolder+name)
}

func (a archive) List(ctx context.Context, prefix string) ([]string, error) {
	var names []string
	for info, err := range a.blobs.List(ctx, archiveFolder+prefix) {
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(info.Name, archiveFolder))
	}
	return names, nil
}

func (a archive) Delete(ctx context.Context, name string) error {
	return a.blobs.Delete(ctx, archiveFolder+name)
}
