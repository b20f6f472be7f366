package prices

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"toolgate/internal/config"
	"toolgate/internal/store"
)

const (
	setName = "prices/set"
	maxSet  = 1000
)

// ErrNotSet says that the admin API has set no price under a name.
var ErrNotSet = errors.New("no price was set through the admin API for that name and upstream; one in the config file is changed there")

// setRecord is the stored form of the prices that were set through the admin API.
type setRecord struct {
	V      int            `json:"v"`
	Models []config.Model `json:"models"`
}

func decodeSet(stored []byte) (_ []config.Model, err error) {
	var record setRecord
	if stored != nil {
		err = store.Unmarshal("the list of prices", stored, format, &record)
	}
	return record.Models, err
}

// Set gives a model a price on all replicas, in place of any that was set for the
// same name and upstream. The fields are those of an entry under models, as
// encoding/json decodes them. A fault in them is a *config.Error.
func (p *Prices) Set(ctx context.Context, fields map[string]any) (config.Model, error) {
	m, err := p.current.Load().cfg.ResolveModel(fields)
	switch {
	case err != nil:
		return m, err
	case m.Images != nil:
		return m, &config.Error{Place: "images", Problem: "is no price; set it in the config file"}
	case len(overrides([]config.Model{m})) == 0:
		return m, &config.Error{Place: "input_usd_per_mtok", Problem: "is missing; give a price or a size"}
	}
	return m, p.edit(ctx, func(models []config.Model) ([]config.Model, error) {
		switch i := index(models, m.Name, m.Upstream); {
		case i >= 0:
			models[i] = m
			return models, nil
		case len(models) >= maxSet:
			return nil, &config.Error{Place: "name", Problem: fmt.Sprintf("would be one more than %d; delete some, or use a pattern", maxSet)}
		}
		return append(models, m), nil
	})
}

// Unset undoes Set.
func (p *Prices) Unset(ctx context.Context, name, upstream string) error {
	return p.edit(ctx, func(models []config.Model) ([]config.Model, error) {
		i := index(models, name, upstream)
		if i < 0 {
			return nil, ErrNotSet
		}
		return slices.Delete(models, i, i+1), nil
	})
}

func index(models []config.Model, name, upstream string) int {
	return slices.IndexFunc(models, func(m config.Model) bool { return m.Name == name && m.Upstream == upstream })
}

func (p *Prices) edit(ctx context.Context, change func([]config.Model) ([]config.Model, error)) error {
	err := store.Update(ctx, p.store, "", setName, func(old []byte) ([]byte, time.Duration, error) {
		models, err := decodeSet(old)
		if err == nil {
			models, err = change(models)
		}
		if err != nil {
			return nil, 0, err
		}
		next, err := json.Marshal(setRecord{V: format, Models: models})
		return next, 0, err
	})
	if err != nil {
		return err
	}
	return p.announce(ctx)
}
