package front

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"unicode"

	"toolgate/internal/chat"
	"toolgate/internal/openwebui"
	"toolgate/internal/run"
	"toolgate/internal/session"
)

// trustedUser returns the end user whom the key's chat app names, if files are fetched from
// that app. Its users can put any name in a body, and would then get that person's files.
func (x *Exchange) trustedUser() string {
	if len(x.Key.Profile.FileSources) == 0 {
		return ""
	}
	return x.Request().Header.Get(openwebui.UserHeader)
}

// readChatApp adds what a chat app's headers and messages say to a request.
func (x *Exchange) readChatApp(req *run.Request) {
	sessions := &x.Settings.Sessions
	req.Branching = x.firstHeader(sessions.BranchHeaders)
	req.Session = cmp.Or(req.Session, req.Branching)
	if name := x.firstHeader(sessions.UserNameHeaders); name != "" && req.User != "" && req.User == x.firstHeader(sessions.UserHeaders) {
		req.UserName = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], ""), unicode.IsControl), " ")
	}
	if messages := req.Chat.Messages; x.Request().Header.Get(openwebui.UserHeader) != "" && !req.Chat.Stream && len(messages) == 1 && messages[0].IsChore() {
		req.Offer.Only, req.Session = run.NoTools, ""
	}
	if len(x.Key.Profile.FileSources) > 0 {
		req.Attached = x.attachedFiles()
	}
}

// attachedFiles holds on to nothing of the exchange, which a run may outlive.
func (x *Exchange) attachedFiles() func(chat.Message) []session.Attachment {
	apps, sources, user := &x.Settings.apps, x.Key.Profile.FileSources, x.Scope.User
	if user != x.trustedUser() && user != x.firstHeader(x.Settings.Sessions.UserHeaders) {
		user = "" // only the body names them, as any of the app's users can
	}
	return func(m chat.Message) (files []session.Attachment) {
		for _, file := range openwebui.Attached(m) {
			open := func(ctx context.Context) (contents io.ReadCloser, size int64, err error) {
				for _, source := range sources {
					if contents, size, err = apps.Open(ctx, source, user, file.ID); !errors.Is(err, openwebui.ErrNoFile) {
						break
					}
				}
				return contents, size, err
			}
			files = append(files, session.Attachment{Name: file.Name, ID: file.ID, Open: open})
		}
		return files
	}
}
