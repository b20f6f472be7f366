package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"
)

// settings leaves every feature at its default, and only raises the limits that the loads would meet.
const settings = `listen: %s
admin: {listen: %s}
data_dir: %q
redis: %q
sandbox: {backend: %s, image: %q}
upstreams:
%s  - {name: mock, base_url: %s/v1, api_key: key-of-the-mock, timeout: 10m}
models:
  - {name: bench, input_usd_per_mtok: 1, output_usd_per_mtok: 4, context_tokens: 10000000, max_output_tokens: 4096}
  - {name: bench-claude, input_usd_per_mtok: 1, output_usd_per_mtok: 4, context_tokens: 10000000, max_output_tokens: 4096}
  - {name: bench-gpt, input_usd_per_mtok: 1, output_usd_per_mtok: 4, context_tokens: 10000000, max_output_tokens: 4096}
profiles:
  default:
    budgets: [{usd: 1000000, per: day}]
    limits: {iterations: 200}
keys:
`

// otherProtocols are upstreams that an earlier release does not take.
const otherProtocols = `  - {name: claude, base_url: %s/v1, api_key: key-of-the-mock, api: messages, models: [bench-claude]}
  - {name: gpt, base_url: %[1]s/v1, api_key: key-of-the-mock, api: responses, models: [bench-gpt]}
`

// A gateway is a running Toolgate.
type gateway struct {
	*contender
	admin   string
	dataDir string
	startUp time.Duration
}

// The stores.
const (
	redis  = "Redis"
	sqlite = "SQLite"
)

// startToolgate returns one that has answered a request, and so has loaded what it loads lazily.
func (l *lab) startToolgate(ctx context.Context, store string, keys int) (*gateway, error) {
	return l.startProgram(ctx, l.Toolgate, "Toolgate", fmt.Sprintf(otherProtocols, l.mock), store, keys)
}

func (l *lab) startProgram(ctx context.Context, program, name, upstreams, store string, keys int) (*gateway, error) {
	var redisURL string
	var redisErr error
	if store == redis {
		redisURL, redisErr = l.startRedis(ctx)
	}
	addr, addrErr := freeAddr()
	admin, adminErr := freeAddr()
	dir, dirErr := os.MkdirTemp(l.dir, "")
	if err := errors.Join(redisErr, addrErr, adminErr, dirErr); err != nil {
		return nil, err
	}
	g := &gateway{
		contender: &contender{name: name + ", " + store, url: "http://" + addr + "/v1", addsTool: true},
		admin:     "http://" + admin,
		dataDir:   filepath.Join(dir, "data"),
	}
	yaml := fmt.Appendf(nil, settings, addr, admin, g.dataDir, redisURL, l.Sandbox, l.Image, upstreams, l.mock)
	for i := range keys {
		g.keys = append(g.keys, "tg-"+rand.Text())
		yaml = fmt.Appendf(yaml, "  - {name: key-%d, key: %s}\n", i, g.keys[i])
	}
	file := filepath.Join(dir, "toolgate.yaml")
	if err := os.WriteFile(file, yaml, 0o600); err != nil {
		return nil, err
	}

	began := time.Now()
	p, err := l.start(ctx, addr, program, "serve", "--config", file)
	if err != nil {
		return nil, err
	}
	g.pid = p.pid()
	if err := p.await(ctx, func() error { _, err := get(ctx, g.admin+"/readyz", ""); return err }); err != nil {
		return nil, fmt.Errorf("%s is not ready: %w", g.name, err)
	}
	g.startUp = time.Since(began)
	return g, g.checkFeatures(ctx, p)
}

// checkFeatures makes sure that a request is charged, audited and counted, so that no figure is flattered.
func (g *gateway) checkFeatures(ctx context.Context, p *process) error {
	one := *g.contender
	one.keys = g.keys[:1]
	if _, err := one.ask(ctx, smallLoad); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return p.await(ctx, func() error {
		budget, err := get(ctx, g.url+"/budget", g.keys[0])
		if gjson.GetBytes(budget, "budgets.0.spent").Float() == 0 {
			return errors.Join(errors.New("the request was not charged"), err)
		}
		metrics, err := get(ctx, g.admin+"/metrics", "")
		if !bytes.Contains(metrics, []byte("toolgate_requests_total{")) {
			return errors.Join(errors.New("the request was not counted"), err)
		}
		files, _ := filepath.Glob(filepath.Join(g.dataDir, "audit", "*.jsonl"))
		for _, file := range files {
			if trail, _ := os.ReadFile(file); bytes.Contains(trail, []byte(`"llm_call"`)) {
				return nil
			}
		}
		return errors.New("the request was not audited")
	})
}
