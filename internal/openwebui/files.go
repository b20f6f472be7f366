// Package openwebui fetches the files that Open WebUI's users attach. The app
// names them in a message, but sends at most some passages of their text.
package openwebui

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/config"
)

// UserHeader is where the app says who a request is for. Its users cannot set it.
const UserHeader = "X-Openwebui-User-Id"

// maxAnswer bounds what is read of the app's answers, other than a file's contents.
const maxAnswer = 64 << 20

// ErrNoFile does not tell a missing file from another user's.
var ErrNoFile = errors.New("the chat app has no such file of this user's")

// A File is one that a message names. Anyone can type that, so it may be anyone's, or none.
type File struct{ ID, Name string }

var fileTag = regexp.MustCompile(`<file type="file" id="([\w-]{1,64})"(?: url="[^"\n]*")?(?: content_type="([^"\n]*)")?(?: name="(.*?)")? ?/>`)

// Attached lists a user's message's files, but for pictures that it carries itself.
func Attached(m chat.Message) (files []File) {
	_, carried := m.Weight()
	for _, tag := range fileTag.FindAllStringSubmatch(m.FileList(), -1) {
		if carried == 0 || !strings.HasPrefix(tag[2], "image/") {
			files = append(files, File{ID: tag[1], Name: tag[3]})
		}
	}
	return files
}

// A Client reaches the configured addresses and no other. The zero Client is ready, and safe for concurrent use.
type Client struct {
	tokens sync.Map // of the sources that it has signed in to
}

var direct = &http.Client{
	Transport:     &http.Transport{DisableCompression: true, IdleConnTimeout: time.Minute},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Open returns a file's contents if it is the user's own. The source's timeout runs until they are closed.
func (c *Client) Open(ctx context.Context, source config.FileSource, user, id string) (contents io.ReadCloser, size int64, err error) {
	if user == "" {
		return nil, 0, errors.New("no header says who the user is; the operator must set ENABLE_FORWARD_USER_INFO_HEADERS in the chat app")
	}
	ctx, cancel := context.WithTimeout(ctx, source.Timeout)
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	var file struct {
		Owner string `json:"user_id"`
	}
	resp, err := c.get(ctx, source, "/api/v1/files/"+id)
	if err == nil {
		err = decode(resp, &file)
	}
	if err != nil {
		return nil, 0, err
	}
	if file.Owner != user {
		return nil, 0, ErrNoFile
	}
	resp, err = c.get(ctx, source, "/api/v1/files/"+id+"/content") //nolint:bodyclose // cancel closes it
	if err != nil {
		return nil, 0, err
	}
	body, size := io.Reader(resp.Body), resp.ContentLength
	if size < 0 { // a reverse proxy may have dropped it
		data, err := io.ReadAll(io.LimitReader(resp.Body, int64(source.MaxSize)+1))
		if err != nil {
			return nil, 0, err
		}
		body, size = bytes.NewReader(data), int64(len(data))
	}
	if size > int64(source.MaxSize) {
		return nil, 0, fmt.Errorf("it is over the limit of %s (file_sources.max_size)", source.MaxSize)
	}
	return download{body, cancel}, size, nil
}

// A download is closed by ending its request's context.
type download struct {
	io.Reader
	cancel context.CancelFunc
}

func (d download) Close() error {
	d.cancel()
	return nil
}

// get signs in when there is no token yet, and again when the app has forgotten it.
func (c *Client) get(ctx context.Context, source config.FileSource, path string) (*http.Response, error) {
	token := source.APIKey
	if known, ok := c.tokens.Load(source); ok {
		token = known.(string)
	}
	resp, err := send(ctx, http.MethodGet, source.URL+path, token, nil)
	if !errors.Is(err, errRefused) || source.Email == "" {
		return resp, err
	}
	var session struct{ Token string }
	credentials, _ := json.Marshal(map[string]string{"email": source.Email, "password": source.Password})
	if resp, err = send(ctx, http.MethodPost, source.URL+"/api/v1/auths/signin", "", credentials); err == nil {
		err = decode(resp, &session)
	}
	if err != nil {
		return nil, fmt.Errorf("signing in: %w", err)
	}
	c.tokens.Store(source, session.Token)
	return send(ctx, http.MethodGet, source.URL+path, session.Token, nil)
}

var errRefused = errors.New("the chat app refuses the credentials in file_sources")

// send returns a response only if it is a success. Its errors are for a model too, so they hold no address.
func send(ctx context.Context, method, url, token string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := direct.Do(req)
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("the chat app took too long (file_sources.timeout)")
	case err != nil:
		return nil, errors.New("the chat app cannot be reached at the url in file_sources")
	case resp.StatusCode == http.StatusOK:
		return resp, nil
	}
	_ = resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusNotFound:
		return nil, ErrNoFile
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		return nil, errRefused
	}
	return nil, fmt.Errorf("the chat app answered with status %d", resp.StatusCode)
}

func decode(resp *http.Response, into any) error {
	defer resp.Body.Close()
	if json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(into) != nil {
		return errors.New("the chat app's answer is too long, or not Open WebUI's")
	}
	return nil
}
