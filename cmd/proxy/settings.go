package main

import (
	"errors"
	"os"

	"toolgate/internal/config"
)

// configFlag is embedded in each command that reads the settings.
type configFlag struct {
	Config string `placeholder:"FILE" env:"TOOLGATE_CONFIG" help:"The YAML config file."`
}

// load reads the settings as a service would get them, with the variables of the
// .env beside the config file.
func (c configFlag) load(flags config.Flags) (*config.Config, error) {
	_, envErr := c.adoptEnvFile()
	cfg, err := c.loadAsGiven(flags)
	if err != nil {
		return nil, errors.Join(err, envErr) // which matters only if something is missing
	}
	return cfg, nil
}

func (c configFlag) loadAsGiven(flags config.Flags) (*config.Config, error) {
	return config.Load(config.Source{File: c.Config, Environ: os.Environ(), Flags: flags})
}
