package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"toolgate/internal/audit"
)

type auditCmd struct {
	Verify auditVerifyCmd `cmd:"" help:"Check the audit trail's hash chain, and name the first broken record."`
}

type auditVerifyCmd struct{ dataFlags }

func (auditVerifyCmd) Help() string {
	return `It only reads, and may run while the proxy does.

Examples:

  toolgate audit verify
  toolgate audit verify --data-dir /var/lib/toolgate`
}

func (c *auditVerifyCmd) Run() error {
	cfg, err := c.settings()
	if err != nil {
		return err
	}
	dir := filepath.Join(cfg.DataDir, "audit")
	chains, err := audit.Verify(dir)
	for _, chain := range chains {
		for _, torn := range chain.Torn {
			fmt.Printf("%s: the last line was torn by a crash; the chain goes on without it\n", torn)
		}
		fmt.Printf("chain %d ok: records %d, files %d, head %s\n", chain.Chain, chain.Records, chain.Files, chain.Head)
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(chains) == 0 {
		return fmt.Errorf("there is no audit trail in %s; name the proxy's data folder with --data-dir", dir)
	}
	return err
}
