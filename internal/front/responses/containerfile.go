package responses

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/policy"
	"toolgate/internal/rawjson"
	"toolgate/internal/session"
	"toolgate/internal/workspace"
	"toolgate/sandbox"
)

const containerFilePrefix = "cfile" + ownMark

// containerFileID holds the file's path, so that a citation needs no record.
func containerFileID(path string) string {
	return containerFilePrefix + base64.RawURLEncoding.EncodeToString([]byte(path))
}

func (c *container) showFile(f session.File) rawjson.Value {
	source, changed := "assistant", c.Created
	if strings.HasPrefix(f.Path, session.UploadFolder) {
		source = "user"
	}
	if c.session != nil {
		changed = c.session.UpdatedAt // a checkpoint keeps no times
	}
	return rawjson.Build("id", containerFileID(f.Path), "object", "container.file", "container_id", c.ID, "path", sandbox.Workspace+"/"+f.Path,
		"bytes", f.Size, "created_at", changed.Unix(), "source", source)
}

// files lists the regular files of the last checkpoint that the profile does not hide.
func (c *container) files(x *front.Exchange) ([]session.File, error) {
	if c.session == nil {
		return nil, nil
	}
	files, err := c.session.Files(x.Ctx())
	hidden := policy.Hides(x.Key.Profile.Policy)
	return slices.DeleteFunc(files, func(f session.File) bool { return f.Type != workspace.File || hidden(f.Path) }), err
}

// withFile runs a handler on the container's file that the path names.
func (s server) withFile(h func(*front.Exchange, *container, session.File) error) front.Handler {
	return s.inContainer(func(x *front.Exchange, c *container) error {
		path, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(x.PathParam("file"), containerFilePrefix))
		files, err := c.files(x)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(files, func(f session.File) bool { return f.Path == string(path) })
		if at < 0 {
			return session.ErrNoFile
		}
		return h(x, c, files[at])
	})
}

func listContainerFiles(x *front.Exchange, c *container) error {
	page, err := x.ReadPage(defaultPage, maxPage)
	if err != nil {
		return err
	}
	files, err := c.files(x)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f session.File) bool { return strings.Contains("/"+f.Path, "/.") })
	return front.SendPage(x, page, front.After(page, files, func(f session.File) string { return containerFileID(f.Path) }), c.showFile)
}

func getContainerFile(x *front.Exchange, c *container, file session.File) error {
	return x.SendBody(http.StatusOK, c.showFile(file))
}

func sendContainerFile(x *front.Exchange, c *container, file session.File) error {
	content, err := c.session.OpenFile(x.Ctx(), file.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	return x.SendFile(content.Path, content.Size, content)
}

func deleteContainerFile(x *front.Exchange, c *container, file session.File) error {
	writer, err := c.writer(x)
	if err != nil {
		return err
	}
	if err := c.session.RemoveFile(x.Ctx(), writer, file.Path); err != nil {
		return err
	}
	return sendDeleted(x, containerFileID(file.Path), "container.file.deleted")
}

// addContainerFile takes a file that the request brings, or one that it names.
func (s server) addContainerFile(x *front.Exchange, c *container) error {
	var file object.Object
	if x.IsForm() {
		upload, err := x.ReadUpload(s.objects)
		if err != nil {
			return err
		}
		defer func() { _ = s.objects.Delete(context.WithoutCancel(x.Ctx()), upload.Ref) }()
		file = upload.Object
	} else {
		fields, err := readObject(x)
		if err != nil {
			return err
		}
		if file, err = s.objects.GetFile(x.Ctx(), x.Key.Name, fields.Get("file_id").Text()); err != nil {
			return err
		}
	}
	present, err := c.files(x)
	if err != nil {
		return err
	}
	taken := make(map[string]bool, len(present))
	for _, f := range present {
		taken[f.Path] = true
	}
	added, err := s.copyIn(x, c, file, taken)
	if err != nil {
		return err
	}
	return x.SendBody(http.StatusOK, c.showFile(added))
}

// copyIn writes a file into the container's uploads, under a name that is not among those taken.
func (s server) copyIn(x *front.Exchange, c *container, file object.Object, taken map[string]bool) (session.File, error) {
	writer, err := c.writer(x)
	if err != nil {
		return session.File{}, err
	}
	content, err := s.objects.Open(x.Ctx(), file)
	if err != nil {
		return session.File{}, notFound(err, "file", file.ID)
	}
	defer content.Close()
	path := session.UploadPath(file.Name, func(path string) bool { return taken[path] })
	taken[path] = true
	return x.Runner.Sessions.PutFile(x.Ctx(), writer, c.name, path, content, file.Size)
}

// writer is the caller who changes the container's files.
func (c *container) writer(x *front.Exchange) (session.Caller, error) {
	rules, err := policy.New(x.Key.Profile.Policy)
	if err != nil {
		return session.Caller{}, err
	}
	caller := x.Caller().ForSession()
	caller.User, caller.DenyPaths = c.user, rules.DenyPaths()
	return caller, nil
}
