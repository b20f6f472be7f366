package app

import (
	"context"
	"errors"
	"slices"

	"toolgate/internal/config"
	"toolgate/internal/isolation"
	"toolgate/internal/policy"
	"toolgate/internal/prices"
	"toolgate/internal/secret"
	"toolgate/internal/upstream"
)

// Check finds the faults in settings that only their users can see: rules that
// do not parse, secrets that would reach a model, mounts that would expose one.
// Its error is a *config.Error.
func Check(cfg *config.Config) error {
	for place, profile := range cfg.AllProfiles() {
		if _, err := policy.New(profile.Policy); err != nil {
			return &config.Error{Place: place, Problem: "has a bad policy: " + err.Error()}
		}
	}
	return misconfigured(errors.Join(prices.Check(cfg), secret.CheckConfig(cfg), isolation.CheckMounts(cfg)))
}

// vet holds a key from the admin API to the same checks as one from the file.
func (a *App) vet(key *config.Key) error {
	with := *a.config.Load()
	with.Profiles, with.Keys = nil, []config.Key{*key}
	if err := Check(&with); err != nil {
		return err
	}
	return misconfigured(a.tools.Check(key.Profile))
}

// Reload takes the keys, profiles, models and upstreams of cfg for new requests.
// After an error, nothing has changed.
func (a *App) Reload(ctx context.Context, cfg *config.Config) error {
	if err := errors.Join(Check(cfg), a.tools.CheckConfig(cfg)); err != nil {
		return err
	}
	if len(cfg.Keys) == 0 && !isLoopback(a.apiListener.Addr()) {
		return &config.Error{Place: "keys", Problem: "is empty, but the proxy listens beyond loopback; keep a key"}
	}
	router, err := upstream.New(cfg.Upstreams, upstream.Options{Log: a.log, SeesImages: cfg.SeesImages})
	if err != nil {
		return err
	}
	// Running requests still use the old settings, so their secrets stay masked.
	old := a.config.Swap(cfg)
	a.masker.Replace(slices.Concat(cfg.Secrets(), old.Secrets(), a.secrets))
	a.prices.Reload(cfg)
	a.api.Reload(cfg, router)
	a.keys.Reload(cfg)
	a.router.Close()
	a.router = router
	_ = a.noteSettings(ctx, cfg, true) // a failing trail reports itself
	return nil
}

// misconfigured marks an error as the settings' fault.
func misconfigured(err error) error {
	if _, marked := errors.AsType[*config.Error](err); marked || err == nil {
		return err
	}
	return &config.Error{Place: "the settings", Problem: "cannot be used: " + err.Error()}
}
