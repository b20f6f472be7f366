package session

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolgate/internal/workspace"
)

// LinkPrefix begins every link. The rest is a token, a slash and the file's path.
const LinkPrefix = "/v1/files/"

// maxOutputs is how many files one answer links.
const maxOutputs = 20

// An Output is a file to link from the answer.
type Output struct {
	// Path comes from the sandbox, and may hold any character.
	Path string
	// Link goes after the proxy's base URL. It is escaped, also for Markdown.
	Link  string
	Image bool
	// Version is the same for the same path with the same contents.
	Version string
}

// Outputs lists what this turn's rounds left in outputs/, and then new images
// elsewhere. The links show the files as of the last Checkpoint, for good.
func (t *Turn) Outputs(ctx context.Context) (outputs []Output) {
	t.work.Lock()
	defer t.work.Unlock()
	if t.live == nil || len(t.live.written) == 0 {
		return nil
	}
	now, _ := t.live.files.Tree(ctx) // in memory, since a round has been saved
	r := t.live.lease.read()
	var names, images []string
	for _, name := range t.live.written.Paths() {
		if e := now[name]; e.Kind != workspace.File || e.Omitted != "" || !e.Same(t.live.written[name]) || isClutter(name) {
			continue
		}
		if strings.HasPrefix(name, "outputs/") {
			names = append(names, name)
		} else if ImageType(name) != "" {
			images = append(images, name)
		}
	}
	names = append(names, images...)
	for _, name := range names[:min(len(names), maxOutputs)] {
		outputs = append(outputs, t.s.output(r, r.Timeline.Current(), name, now[name]))
	}
	return outputs
}

// Output returns the link to any file of the conversation, as it was last saved.
func (t *Turn) Output(ctx context.Context, name string) (o Output, exists bool) {
	t.work.Lock()
	defer t.work.Unlock()
	r := t.found
	if t.live != nil {
		r = t.live.lease.read()
	}
	if r == nil || len(r.Timeline.Checkpoints) == 0 {
		return o, false
	}
	c := new(r.Timeline.Current())
	if t.live == nil && t.from != r.Head {
		c, _ = t.s.checkpoint(ctx, r, workspace.Checkpoint{N: t.parent.Checkpoint}.ID())
	}
	if c == nil {
		return o, false
	}
	if t.linked == nil || t.linkedAt != c.N {
		t.linkedAt = c.N
		t.linked, _ = t.s.archive(r).Tree(ctx, *c) // without it, the link stays as the model wrote it
	}
	e := t.linked[name]
	return t.s.output(r, *c, name, e), e.Kind == workspace.File && e.Omitted == ""
}

func (s *Sessions) output(r *record, c workspace.Checkpoint, name string, e workspace.Entry) Output {
	grant := r.UID + "." + c.ID() + "." + strconv.FormatInt(s.opts.Now().Add(s.opts.TTL).Unix(), 36)
	link := LinkPrefix + grant + "." + r.sign(grant, name) + "/" + escapePath(name)
	return Output{Path: name, Link: link, Image: ImageType(name) != "", Version: e.SHA256 + name}
}

// isClutter spots what came with a package or a repository, and is nobody's result.
func isClutter(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") || part == "node_modules" || part == "site-packages" || part == "__pycache__"
	})
}

func escapePath(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(url.QueryEscape(part), "+", "%20")
	}
	return strings.Join(parts, "/")
}

// sign uses the session's own secret. So replicas need no shared setting, and
// links end with their session.
func (r *record) sign(grant, name string) string {
	mac := hmac.New(sha256.New, []byte(r.Secret))
	writeFields(mac, grant, name)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}

// OpenLink opens the file behind a link, given the request's URL.Path. It needs
// no key. A link that is forged, altered or expired is ErrNoFile.
func (s *Sessions) OpenLink(ctx context.Context, urlPath string) (*Content, error) {
	token, name, _ := strings.Cut(strings.TrimPrefix(urlPath, LinkPrefix), "/")
	fields := strings.Split(token, ".")
	if len(fields) != 4 {
		return nil, ErrNoFile
	}
	uid, checkpoint, signature := fields[0], fields[1], fields[3]
	expires, err := strconv.ParseInt(fields[2], 36, 64)
	if err != nil || s.opts.Now().After(time.Unix(expires, 0)) {
		return nil, ErrNoFile
	}
	session, err := s.Locate(ctx, uid)
	if errors.Is(err, ErrNotFound) {
		return nil, ErrNoFile
	} else if err != nil {
		return nil, err
	}
	r := session.rec
	if !hmac.Equal([]byte(signature), []byte(r.sign(strings.Join(fields[:3], "."), name))) {
		return nil, ErrNoFile
	}
	c, err := s.checkpoint(ctx, r, checkpoint)
	if c == nil {
		return nil, cmp.Or(err, ErrNoFile)
	}
	return session.open(ctx, *c, name)
}
