package responses

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
	"toolgate/internal/rawjson"
	"toolgate/internal/session"
)

const (
	maxContainerName  = 256
	maxContainerFiles = 200 // in one request's file_ids
)

// containerNote is for models and prompts that were made for OpenAI's containers.
const containerNote = "There is no /mnt/data: the workspace has the user's files in uploads/, and files for the user go into outputs/."

// A container is a session under the id by which this API knows it. One that
// was created is an object too, and its id is its session's name. An automatic
// one is the session that a response happened to work in, and its id has that UID.
type container struct {
	object.Object
	name, user string           // by which its session is found
	session    *session.Session // nil until a file or a call needs one
}

// useContainer finds one of the key's, and counts that as use.
func (s server) useContainer(x *front.Exchange, id string) (*container, error) {
	c := &container{Object: object.Object{Ref: s.archive(x).ref(object.Container, id), Name: "auto"}, name: id}
	var err error
	if uid, automatic := strings.CutPrefix(id, containerPrefix+"_"); automatic {
		c.session, err = x.Runner.Sessions.Locate(x.Ctx(), uid)
		if errors.Is(err, session.ErrNotFound) || err == nil && c.session.Key != x.Key.Name {
			err = object.ErrNotFound
		} else if err == nil {
			c.name, c.user, c.Created = c.session.ID, c.session.User, c.session.CreatedAt
		}
		return c, notFound(err, "container", id)
	}
	if c.Object, err = s.objects.Get(x.Ctx(), c.Ref); err == nil {
		err = s.archive(x).renew(x.Ctx(), c.Object)
	}
	if err == nil {
		c.session, err = x.Runner.Sessions.Find(x.Ctx(), x.Key.Name, "", id)
	}
	if errors.Is(err, session.ErrNotFound) {
		err = nil
	}
	return c, notFound(err, "container", id)
}

func (s server) inContainer(h func(*front.Exchange, *container) error) front.Handler {
	return func(x *front.Exchange) error {
		c, err := s.useContainer(x, x.PathParam("id"))
		if err != nil {
			return err
		}
		return h(x, c)
	}
}

// placeInContainer makes a job work in the container that its tools name, with the files that they list.
func (s server) placeInContainer(x *front.Exchange, j *job) error {
	for _, options := range j.hosted.options {
		files, err := s.checkOptions(x, options)
		if err != nil {
			return err
		}
		for _, file := range files {
			j.run.Files = append(j.run.Files, file.ID)
		}
	}
	if j.hosted.any() {
		j.run.Note = containerNote
	}
	if j.hosted.Container == "" {
		return nil
	}
	c, err := s.useContainer(x, j.hosted.Container)
	if err != nil {
		return err
	}
	j.run.Session, j.run.SessionUser = c.name, &c.user
	files, err := c.files(x)
	var uploads []string
	for _, file := range files {
		// Only plain names go into the system text: code can have made these files.
		if file.Path == session.UploadFolder+session.SafeName(file.Path) && len(uploads) < maxContainerFiles {
			uploads = append(uploads, file.Path)
		}
	}
	if uploads != nil {
		j.run.Note += " It has these files: " + strings.Join(uploads, " ")
	}
	return err
}

// checkOptions refuses what is asked of a container and the profile's sandbox cannot be, and returns the files that it is to have.
// memory_limit is no such thing: the sandbox has what the operator gave it.
func (s server) checkOptions(x *front.Exchange, options rawjson.Value) (files []object.Object, err error) {
	network, ids := options.Get("network_policy").Get("type").Text(), options.Get("file_ids")
	switch {
	case !options.Get("skills").Empty():
		return nil, chat.Invalid("skills", "A container takes no skills here; they come from the key's profile.")
	case network != "" && (network != "disabled" || reachesNetwork(x)):
		return nil, chat.Invalid("network_policy", "The key's profile decides what a sandbox can reach, and it is not this network_policy; leave that out.")
	case ids.Kind() != rawjson.None && ids.Kind() != rawjson.List:
		return nil, chat.Invalid("file_ids", "file_ids must be an array, not %v.", ids.Kind())
	}
	for id := range ids.Items() {
		if len(files) == maxContainerFiles {
			return nil, chat.Invalid("file_ids", "file_ids has more than %d files; add the rest one by one.", maxContainerFiles)
		}
		file, err := s.objects.Get(x.Ctx(), s.archive(x).ref(object.File, id.Text()))
		if err != nil {
			return nil, notFound(err, "file", id.Text())
		}
		files = append(files, file)
	}
	return files, nil
}

func reachesNetwork(x *front.Exchange) bool {
	return x.Settings.Sandbox.Network != "none" || len(x.Key.Profile.Policy.Egress) > 0
}

func (s server) createContainer(x *front.Exchange) error {
	fields, err := readObject(x)
	if err != nil {
		return err
	}
	name := fields.Get("name").Text()
	if name == "" || len(name) > maxContainerName {
		return chat.Invalid("name", "A container needs a name of at most %d bytes.", maxContainerName)
	}
	files, err := s.checkOptions(x, fields.Value())
	if err == nil {
		err = s.objects.Admit(x.Ctx(), x.Key.Name, int64(len(name)))
	}
	if err != nil {
		return err
	}
	a, id := s.archive(x), object.NewID(containerPrefix)
	c := &container{name: id}
	if c.Object, err = s.objects.Put(x.Ctx(), object.Object{Ref: a.ref(object.Container, id), Name: name, Expires: time.Now().Add(a.ttl)}, nil); err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, file := range files {
		if _, err := s.copyIn(x, c, file, taken); err != nil {
			_ = s.deleteWithSession(x, c.Ref, c.user, c.name)
			return err
		}
	}
	return getContainer(x, c)
}

func readObject(x *front.Exchange) (rawjson.Object, error) {
	body, err := x.ReadBody()
	if err != nil {
		return nil, err
	}
	return chat.ParseObject(body)
}

func (c *container) shown(ttl time.Duration) rawjson.Value {
	active := c.Created
	if c.session != nil {
		active = c.session.UpdatedAt
	}
	return rawjson.Build("id", c.ID, "object", "container", "name", c.Name, "status", "running", "created_at", c.Created.Unix(),
		"last_active_at", active.Unix(), "expires_after", rawjson.Build("anchor", "last_active_at", "minutes", int(ttl.Minutes())))
}

func getContainer(x *front.Exchange, c *container) error {
	return x.SendBody(http.StatusOK, c.shown(x.Settings.Sessions.TTL))
}

func (s server) listContainers(x *front.Exchange) error {
	page, err := x.ReadPage(defaultPage, maxPage)
	if err != nil {
		return err
	}
	all := s.objects.List(x.Ctx(), s.archive(x).ref(object.Container, page.After), page.OldestFirst)
	err = front.SendPage(x, page, all, func(o object.Object) rawjson.Value {
		if cmp.Or(x.QueryParam("name"), o.Name) != o.Name {
			return nil
		}
		return (&container{Object: o}).shown(x.Settings.Sessions.TTL)
	})
	return notFound(err, "container", page.After)
}

func (s server) deleteContainer(x *front.Exchange, c *container) error {
	if err := s.deleteWithSession(x, c.Ref, c.user, c.name); err != nil {
		return err
	}
	return sendDeleted(x, c.ID, "container.deleted")
}
