package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"toolgate/internal/config"
	"toolgate/internal/isolation"
	"toolgate/internal/packages"
)

type sandboxInstallCmd struct {
	dataFlags
	Index    string   `placeholder:"URL" env:"PIP_INDEX_URL" help:"A package index to use in place of PyPI."`
	Allow    []string `placeholder:"HOST" help:"Another host that the index sends downloads to."`
	Cert     string   `placeholder:"FILE" env:"PIP_CERT" help:"The authorities to trust for the index, in PEM."`
	Memory   int      `placeholder:"GIB" default:"2" help:"GiB of memory for the installer, which must hold all the packages."`
	Packages []string `arg:"" optional:"" name:"package" help:"As pip takes them. With none: the usual ones for tables, charts and documents."`
}

func (sandboxInstallCmd) Help() string {
	return `It runs pip in a sandbox that can reach only the package index, and adds to what was installed before. Every sandbox then has the packages read-only: native ones from the data folder, and Docker's from an image that is made on the engine. Restart a running proxy afterwards.

Examples:

  toolgate sandbox install
  toolgate sandbox install --config toolgate.yaml scipy 'seaborn<1'`
}

func (c sandboxInstallCmd) Run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	cfg, err := c.settings()
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Installing in a sandbox, which takes a minute or two.")
	request := packages.Request{Packages: c.Packages, Index: cmp.Or(c.Index, packages.DefaultIndex), Hosts: c.Allow}
	if c.Cert != "" {
		if request.Certs, err = os.ReadFile(c.Cert); err != nil {
			return fmt.Errorf("--cert: %w", err)
		}
	}
	place, installed, err := isolation.Install(ctx, cfg, request, config.Size(max(c.Memory, 1))*config.GiB, progressLog())
	if err != nil {
		return err
	}
	fmt.Printf("%s\nThese are now in %s. Restart a proxy that is running.\n", installed, place)
	return nil
}
