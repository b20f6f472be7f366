package proxy

import (
	"context"
	"fmt"
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/run"
)

var errKeyGone = &chat.Error{
	Status:  http.StatusUnauthorized,
	Code:    "invalid_api_key",
	Message: "the run lost its replica, and no other can go on with it: its key has gone, or was the caller's own upstream token, which is never stored",
}

// revive completes the request of a background run that this replica takes up, under the settings of now.
func (s *Server) revive(ctx context.Context, key string, from run.Background, req *run.Request) (run.Client, error) {
	req.Key = s.opts.Keys.OpenKey()
	if req.Key == nil {
		req.Key = s.opts.Keys.Lookup(key)
	}
	if req.Key == nil || req.Key.Name != key {
		return nil, errKeyGone
	}
	settings := s.settings.Load()
	req.Router, req.Upstream.KeyName = settings.Router, key
	for _, f := range s.opts.Fronts {
		if f.Name == from.Front && f.Revive != nil {
			return f.Revive(ctx, req, from.Data)
		}
	}
	return nil, fmt.Errorf("no front of the name %q runs in the background", from.Front)
}
