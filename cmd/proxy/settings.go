package main

import (
	"os"

	"toolgate/internal/config"
)

// configFlag is embedded in each command that reads the settings.
type configFlag struct {
	Config string `placeholder:"FILE" env:"TOOLGATE_CONFIG" help:"The YAML config file."`
}

func (c configFlag) load(flags config.Flags) (*config.Config, error) {
	return config.Load(config.Source{File: c.Config, Environ: os.Environ(), Flags: flags})
}
