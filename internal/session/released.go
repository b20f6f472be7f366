package session

import (
	"maps"
	"sync"

	"toolgate/sandbox"
)

// released knows at which checkpoint each of this replica's sandboxes went back
// to the pool. The record normally says the same, but a failover can take it
// back to before a sandbox's last turn.
type released struct {
	mu        sync.Mutex
	manifests map[*sandbox.Sandbox]string
}

func (s *released) put(sb *sandbox.Sandbox, manifest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.manifests == nil {
		s.manifests = map[*sandbox.Sandbox]string{}
	}
	s.manifests[sb] = manifest
	maps.DeleteFunc(s.manifests, func(sb *sandbox.Sandbox, _ string) bool { return isGone(sb) })
}

// inStep reports whether a sandbox from the pool holds r's workspace. It
// does not if another replica has worked in the session since.
func (s *released) inStep(sb *sandbox.Sandbox, r *record) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sb.ID() == r.Sandbox && s.manifests[sb] == r.Timeline.Current().Manifest
}

func isGone(sb *sandbox.Sandbox) bool {
	select {
	case <-sb.Gone():
		return true
	default:
		return false
	}
}

// has reports whether the sandbox that holds r's workspace is alive in this replica's pool.
func (s *released) has(r *record) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sb, manifest := range s.manifests {
		if sb.ID() == r.Sandbox && manifest == r.Timeline.Current().Manifest && !isGone(sb) {
			return true
		}
	}
	return false
}
