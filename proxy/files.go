package proxy

import (
	"bytes"
	"net/http"
	"slices"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/policy"
	"toolgate/internal/session"
)

const filesPerPage = 1000

var errNoWorkspace = chat.Invalid("", "this key has no tools, so nothing could read a file in its workspace; give it some, or attach the file to a message")

// listFiles lists a page of files in the order of their paths. ?after= takes the page's next.
func (s *Server) listFiles(x *front.Exchange, own *session.Session) error {
	files, err := own.Files(x.Ctx())
	if err != nil {
		return err
	}
	after, hidden := x.QueryParam("after"), policy.Hides(x.Key.Profile.Policy)
	files = slices.DeleteFunc(files, func(f session.File) bool { return f.Path <= after || hidden(f.Path) })
	page := struct {
		Data []session.File `json:"data"`
		Next string         `json:"next,omitempty"`
	}{Data: append([]session.File{}, files[:min(len(files), filesPerPage)]...)}
	if len(files) > filesPerPage {
		page.Next = files[filesPerPage-1].Path
	}
	return x.SendJSON(http.StatusOK, page)
}

func (s *Server) getFile(x *front.Exchange, own *session.Session) error {
	content, err := own.OpenFile(x.Ctx(), x.PathParam("*"))
	if err != nil {
		return err
	}
	if policy.Hides(x.Key.Profile.Policy)(content.Path) {
		_ = content.Close()
		return session.ErrNoFile
	}
	return sendFile(x, content)
}

func (s *Server) putFile(x *front.Exchange) error {
	if len(x.Key.Profile.Tools) == 0 {
		return errNoWorkspace
	}
	if err := x.IdentifyUser(""); err != nil {
		return err
	}
	body, err := x.ReadBody()
	if err != nil {
		return err
	}
	rules, err := policy.New(x.Key.Profile.Policy)
	if err != nil {
		return err
	}
	caller := x.Caller().ForSession()
	caller.DenyPaths = rules.DenyPaths()
	file, err := s.opts.Sessions.PutFile(x.Ctx(), caller, x.PathParam("id"), x.PathParam("*"), bytes.NewReader(body), int64(len(body)))
	if err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, file)
}

// serveLink serves a file that an answer linked to. The link's signature stands for the key.
func (s *Server) serveLink(x *front.Exchange) error {
	if err := s.admit(x); err != nil { // all links count as one key
		return err
	}
	content, err := s.opts.Sessions.OpenLink(x.Ctx(), x.Request().URL.Path)
	if err != nil {
		return err
	}
	return sendFile(x, content)
}

func sendFile(x *front.Exchange, content *session.Content) error {
	defer content.Close()
	return x.SendFile(content.Path, content.Size, content)
}
