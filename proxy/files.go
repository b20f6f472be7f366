package proxy

import (
	"context"
	"net/http"
	"slices"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/policy"
	"toolgate/internal/session"
)

const (
	filesPerPage    = 1000
	downloadTimeout = 30 * time.Minute
)

// listFiles lists a page of files in the order of their paths. ?after= takes the page's next.
func (s *Server) listFiles(x *exchange, own *session.Session) error {
	files, err := own.Files(x.ctx())
	if err != nil {
		return err
	}
	after, hidden := x.QueryParam("after"), hiddenPaths(x.key.Profile)
	files = slices.DeleteFunc(files, func(f session.File) bool { return f.Path <= after || hidden(f.Path) })
	page := struct {
		Data []session.File `json:"data"`
		Next string         `json:"next,omitempty"`
	}{Data: append([]session.File{}, files[:min(len(files), filesPerPage)]...)}
	if len(files) > filesPerPage {
		page.Next = files[filesPerPage-1].Path
	}
	return x.sendJSON(http.StatusOK, page)
}

func (s *Server) getFile(x *exchange, own *session.Session) error {
	content, err := own.OpenFile(x.ctx(), x.pathParam("*"))
	if err != nil {
		return err
	}
	if hiddenPaths(x.key.Profile)(content.Path) {
		_ = content.Close()
		return session.ErrNoFile
	}
	return x.sendFile(content)
}

func (s *Server) putFile(ctx context.Context, x *exchange) error {
	if err := x.identifyUser(""); err != nil {
		return err
	}
	body, err := s.readBody(x)
	if err != nil {
		return err
	}
	rules, err := policy.New(x.key.Profile.Policy)
	if err != nil {
		return err
	}
	caller := x.sessionCaller()
	caller.DenyPaths = rules.DenyPaths()
	file, err := s.opts.Sessions.PutFile(ctx, caller, x.pathParam("id"), x.pathParam("*"), body)
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, file)
}

// serveLink serves a file that an answer linked to. The link's signature stands for the key.
func (s *Server) serveLink(x *exchange) error {
	content, err := s.opts.Sessions.OpenLink(x.ctx(), x.Request().URL.Path)
	if err != nil {
		return err
	}
	return x.sendFile(content)
}

func (x *exchange) sendFile(content *session.Content) error {
	_ = http.NewResponseController(x.Response()).SetWriteDeadline(time.Now().Add(downloadTimeout))
	return content.Serve(x.Response())
}

// hiddenPaths returns the test for the profile's deny_paths, which no route may reveal.
func hiddenPaths(profile *config.Profile) func(path string) bool {
	rules, err := policy.New(profile.Policy)
	return func(path string) bool { return err != nil || rules.Path(path).Decision == policy.Deny }
}
