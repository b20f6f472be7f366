package sandbox

import (
	"context"

	"toolgate/sandbox/internal/wire"
)

// Skills is the folder that ProvideSkills fills. ReadFile and ReadPicture may read in it too.
const Skills = wire.Skills

// MaxSkills bounds the archive that ProvideSkills takes.
const MaxSkills = 11 << 20 // fits a frame as base64

// ProvideSkills makes the folder Skills a read-only copy of the regular files in
// a tar archive, which the digest identifies. It sends the archive only if the
// folder differs from it, so calling it before each command undoes any tampering.
func (s *Sandbox) ProvideSkills(ctx context.Context, digest string, archive []byte) error {
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpSkills, File: wire.File{Digest: digest}})
	if err == nil && reply.More {
		_, err = s.ask(ctx, wire.Request{Op: wire.OpSkills, File: wire.File{Digest: digest, Data: archive}})
	}
	return err
}
