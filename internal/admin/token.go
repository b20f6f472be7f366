package admin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"toolgate/internal/admin/adminclient"
	"toolgate/internal/config"
)

// Token returns admin.token. If that is empty, it returns the one kept in
// data_dir, which it makes up the first time.
func Token(cfg *config.Config) (string, error) {
	token, err := adminclient.ReadToken(cfg)
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token = "tga-" + rand.Text()
	if err := writeToken(filepath.Join(cfg.DataDir, adminclient.TokenFile), token); err != nil {
		return "", fmt.Errorf("keep the admin token (make data_dir writable, or set admin.token): %w", err)
	}
	return token, nil
}

// writeToken renames the file into place, so that a crash cannot leave it empty.
func writeToken(path, token string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", []byte(token+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
