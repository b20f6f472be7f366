package workspace

import (
	"context"
	"io"
	"path"
	"strings"

	"toolgate/internal/blob"
)

// An Archive holds the manifests and contents of a session and its forks, which
// share whatever they have not changed.
//
// Every save has an origin, SESSION/NONCE, and writes
//
//	SESSION/files/NONCE.tree    the manifest
//	SESSION/files/SHA256.NONCE  each content that the workspace did not yet hold
//
// No name is ever written twice. So a blob that no checkpoint refers to will
// never be needed again, and collecting it cannot race with a later save.
type Archive struct {
	Blobs  blob.Store
	Prefix string // ends in a slash
}

// Collectable reports whether a blob is an archive's, and lives only as long as
// a checkpoint refers to it.
func Collectable(name string) bool { return path.Base(path.Dir(name)) == "files" }

func (a Archive) manifestName(origin string) string {
	session, nonce, _ := strings.Cut(origin, "/")
	return a.Prefix + session + "/files/" + nonce + ".tree"
}

func (a Archive) contentsName(e Entry) string {
	session, nonce, _ := strings.Cut(e.origin, "/")
	return a.Prefix + session + "/files/" + e.SHA256 + "." + nonce
}

// Open reads a file of one of the archive's trees.
func (a Archive) Open(ctx context.Context, e Entry) (io.ReadCloser, error) {
	if !e.hasContents() {
		return io.NopCloser(strings.NewReader("")), nil
	}
	return a.Blobs.Get(ctx, a.contentsName(e))
}

// Tree reads a checkpoint, in at most two reads.
func (a Archive) Tree(ctx context.Context, c Checkpoint) (Tree, error) {
	s, err := a.load(ctx, c.Manifest, nil)
	if err != nil {
		return nil, err
	}
	return s.tree, nil
}

// References returns the names of all the blobs that checkpoints need.
func (a Archive) References(ctx context.Context, checkpoints []Checkpoint) (map[string]bool, error) {
	names := map[string]bool{}
	var last *state
	for _, c := range checkpoints {
		if c.Manifest == "" || names[a.manifestName(c.Manifest)] {
			continue
		}
		s, err := a.load(ctx, c.Manifest, last)
		if err != nil {
			return nil, err
		}
		last = s
		names[a.manifestName(c.Manifest)], names[a.manifestName(s.base)] = true, true
		for _, e := range s.tree {
			if e.hasContents() {
				names[a.contentsName(e)] = true
			}
		}
	}
	return names, nil
}
