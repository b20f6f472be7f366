package main

import (
	"errors"
	"os"

	"toolgate/internal/config"
)

// A command that reads the settings embeds one of these. Each adds to the one before.
type (
	configFlags struct {
		Config string `placeholder:"FILE" env:"TOOLGATE_CONFIG" help:"The YAML config file."`
	}
	dataFlags struct {
		configFlags
		DataDir string `placeholder:"DIR" help:"Where the proxy keeps sessions, spend, its admin token and the audit trail."`
	}
	upstreamFlags struct {
		dataFlags
		Upstream string `placeholder:"URL" help:"The base URL of an OpenAI-compatible server, in place of the configured upstreams."`
	}
	serveFlags struct {
		upstreamFlags
		Listen string `placeholder:"ADDR" help:"Where to listen (default 127.0.0.1:8686)."`
	}
)

func (f configFlags) settings() (*config.Config, error) { return dataFlags{configFlags: f}.settings() }
func (f dataFlags) settings() (*config.Config, error)   { return upstreamFlags{dataFlags: f}.settings() }
func (f upstreamFlags) settings() (*config.Config, error) {
	return serveFlags{upstreamFlags: f}.settings()
}

// settings reads them as a service would get them, with the variables of the .env
// beside the config file.
func (f serveFlags) settings() (*config.Config, error) {
	_, envErr := f.adoptEnvFile()
	cfg, err := f.settingsAsGiven()
	if err != nil {
		return nil, errors.Join(err, envErr) // which matters only if something is missing
	}
	return cfg, nil
}

func (f serveFlags) settingsAsGiven() (*config.Config, error) {
	flags := config.Flags{Upstream: f.Upstream, Listen: f.Listen, DataDir: f.DataDir}
	return config.Load(config.Source{File: f.Config, Environ: os.Environ(), Flags: flags})
}

// adoptEnvFile sets the variables of the .env beside the config file that are not set yet, and counts them.
func (f configFlags) adoptEnvFile() (adopted int, err error) {
	if f.Config == "" {
		return 0, nil
	}
	variables, err := config.ReadEnvFile(config.EnvFile(f.Config))
	for name, value := range variables {
		if _, set := os.LookupEnv(name); set {
			continue
		}
		if os.Setenv(name, value) == nil {
			adopted++
		}
	}
	return adopted, err
}
