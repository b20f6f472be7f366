// Package adminclient calls the admin API for the program's own commands, and
// holds the types that both ends share.
package adminclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"toolgate/internal/account"
	"toolgate/internal/config"
	"toolgate/internal/rawjson"
)

// TokenFile is the file in data_dir that holds a made-up admin token.
const TokenFile = "admin-token"

const (
	timeout     = time.Minute
	maxResponse = 64 << 20
)

// ReadToken returns admin.token, or else the token that serve keeps in data_dir.
func ReadToken(cfg *config.Config) (string, error) {
	if cfg.Admin.Token != "" {
		return cfg.Admin.Token, nil
	}
	path := filepath.Join(cfg.DataDir, TokenFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("find the admin token (use the --config or --data-dir of the running proxy, or set TOOLGATE_ADMIN__TOKEN): %w", err)
	}
	token := strings.TrimSpace(string(data))
	if token == "" {
		return "", fmt.Errorf("%s is empty; delete it, and serve will make a new admin token", path)
	}
	return token, nil
}

// Client talks to one proxy's admin listener.
type Client struct{ url, token string }

// New returns a client of the admin listener at address, or with "" of the one
// that cfg describes.
func New(cfg *config.Config, address string) (*Client, error) {
	if address == "" {
		host, port, _ := net.SplitHostPort(cfg.Admin.Listen)
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		address = net.JoinHostPort(host, port)
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	token, err := ReadToken(cfg)
	return &Client{strings.TrimRight(address, "/"), token}, err
}

// Keys returns all keys, ordered by name.
func (c *Client) Keys(ctx context.Context) ([]Key, error) {
	keys := []Key{}
	for after := ""; ; {
		var page struct {
			Data []Key  `json:"data"`
			Next string `json:"next"`
		}
		if err := c.do(ctx, http.MethodGet, "/keys?limit=1000&after="+url.QueryEscape(after), nil, &page); err != nil {
			return nil, err
		}
		if keys, after = append(keys, page.Data...), page.Next; after == "" {
			return keys, nil
		}
	}
}

// CreateKey makes a key with the fields of an entry in the config file.
func (c *Client) CreateKey(ctx context.Context, fields map[string]any) (key Key, err error) {
	err = c.do(ctx, http.MethodPost, "/keys", fields, &key)
	return key, err
}

// UpdateKey applies a JSON merge patch to a key's fields.
func (c *Client) UpdateKey(ctx context.Context, name string, fields map[string]any) (key Key, err error) {
	err = c.do(ctx, http.MethodPatch, "/keys/"+url.PathEscape(name), fields, &key)
	return key, err
}

// RotateKey replaces a key's secret.
func (c *Client) RotateKey(ctx context.Context, name string) (key Key, err error) {
	err = c.do(ctx, http.MethodPost, "/keys/"+url.PathEscape(name)+"/rotate", nil, &key)
	return key, err
}

// RevokeKey removes a key.
func (c *Client) RevokeKey(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, "/keys/"+url.PathEscape(name), nil, new(any))
}

// CreditKey gives a key room in its current windows, and returns its budgets afterwards.
func (c *Client) CreditKey(ctx context.Context, name string, credit map[string]any) ([]account.Balance, error) {
	var given struct {
		Budgets []account.Balance `json:"budgets"`
	}
	err := c.do(ctx, http.MethodPost, "/keys/"+url.PathEscape(name)+"/credits", credit, &given)
	return given.Budgets, err
}

// Sandboxes describes the pool of the replica that answers.
func (c *Client) Sandboxes(ctx context.Context) (pool Sandboxes, err error) {
	err = c.do(ctx, http.MethodGet, "/sandboxes", nil, &pool)
	return pool, err
}

func (c *Client) do(ctx context.Context, method, path string, fields map[string]any, into any) (err error) {
	var body []byte
	if fields != nil {
		if body, err = json.Marshal(fields); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.url+"/admin"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Timeout: timeout}).Do(req)
	if err != nil {
		return fmt.Errorf("reach the admin API at %s (is toolgate serve running, and is that its admin.listen?): %w", c.url, err)
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(resp.Body, maxResponse)); err != nil {
		return err
	}
	if message := rawjson.Value(body).Get("error", "message"); message != nil {
		return errors.New(message.Text())
	}
	if resp.StatusCode >= http.StatusMultipleChoices || json.Unmarshal(body, into) != nil {
		return fmt.Errorf("%s answered %s, and not as Toolgate's admin API would; check the address", c.url, resp.Status)
	}
	return nil
}
