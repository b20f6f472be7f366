package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"toolgate/internal/app"
	"toolgate/internal/isolation"
	"toolgate/internal/packages"
	"toolgate/internal/secret"
	"toolgate/internal/upstream"
)

func (e *examination) settings(context.Context) {
	if e.fail("config", app.Check(e.cfg)) {
		return
	}
	e.ok("config", "%s; keys in it: %d", cmp.Or(e.cfg.File, "no file, so defaults and environment"), len(e.cfg.Keys))
	if e.cfg.Open() {
		e.warn("config", "until there is a key, every program on this machine may use the proxy, with no budget; make one with `toolgate keys create`")
	}
	e.ok("secrets", "%d of this host's variables look secret; a sandbox inherits only sandbox.env", len(secret.Variables(os.Environ())))
}

func (e *examination) forwardedRoutes(context.Context) {
	routes := map[string]bool{}
	for _, profile := range e.cfg.AllProfiles() {
		for _, route := range profile.ForwardRoutes {
			routes[route] = true
		}
	}
	if len(routes) > 0 {
		e.warn("budgets", "forward_routes are unmetered: what is spent through %s counts against no budget and shows in no report",
			strings.Join(slices.Sorted(maps.Keys(routes)), ", "))
	}
}

func (e *examination) listeners(context.Context) {
	for _, l := range []struct{ setting, address string }{{"listen", e.cfg.Listen}, {"admin.listen", e.cfg.Admin.Listen}} {
		listener, err := net.Listen("tcp", l.address)
		if err != nil {
			e.warn("listen", "%v; unless that is the running proxy, change %s", err, l.setting)
			continue
		}
		listener.Close()
		e.ok("listen", "%s is free for %s", l.address, l.setting)
	}
}

func (e *examination) upstreams(ctx context.Context) {
	router, err := upstream.New(e.cfg.Upstreams, upstream.Options{Log: e.log})
	if e.fail("upstream", err) {
		return
	}
	defer router.Close()
	for _, health := range router.Probe(ctx) {
		switch {
		case e.fail("upstream", health.Err):
		case health.Models == 0:
			e.warn("upstream", "%s answers, but lists no models; load one there", health.Upstream)
		default:
			e.ok("upstream", "%s answers; models listed: %d", health.Upstream, health.Models)
		}
		switch toolless := strings.Join(health.Toolless, ", "); {
		case toolless == "":
		case health.Native:
			e.warn("upstream", "%s has no tool calling for %s, which will get no tools; set tool_calls to auto or text", health.Upstream, toolless)
		default:
			e.warn("upstream", "%s has no tool calling for %s, so tools go by text; a model with its own tool calling does better", health.Upstream, toolless)
		}
	}
}

func (e *examination) stores(ctx context.Context) {
	stores, err := app.OpenStores(ctx, e.cfg)
	if e.fail("store", err) {
		return
	}
	defer stores.Close()
	if !e.fail("store", errors.Join(stores.Records.Ping(ctx), writable(e.cfg.DataDir))) {
		e.ok("store", "%s", stores.Description)
	}
	e.prices(ctx, stores.Records)
	if e.cfg.Redis != "" {
		e.redis(ctx)
	}

	name := "doctor/" + strings.ToLower(rand.Text())
	if err := cmp.Or(stores.Blobs.Put(ctx, name, strings.NewReader("x"), 1), stores.Blobs.Delete(ctx, name)); err != nil {
		e.fail("blobs", fmt.Errorf("cannot write and delete; check the blobs setting and its permissions: %w", err))
		return
	}
	e.ok("blobs", "%s can be written", cmp.Or(e.cfg.Blobs, "the data folder"))
}

func writable(folder string) error {
	file, err := os.CreateTemp(folder, "doctor-")
	if err != nil {
		return fmt.Errorf("the data folder cannot be written; give it to this user, or choose another with --data-dir: %w", err)
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func (e *examination) sandbox(ctx context.Context) {
	cfg := *e.cfg
	cfg.Sandbox.PoolSize = 0
	pool, err := isolation.Try(ctx, &cfg, e.log)
	if e.fail("sandbox", err) {
		return
	}
	defer pool.Close()
	e.ok("sandbox", "%s", isolation.Describe(pool.Info()))
	e.ok("limits", "%s", isolation.DescribeLimits(pool.Info()))
	for _, warning := range pool.Info().Warnings {
		e.warn("sandbox", "%s", warning)
	}
	e.ok("programs", "%s", strings.Join(pool.Programs(), ", "))
	if advice := packages.Missing(pool.Programs()); advice != "" {
		e.warn("packages", "%s", advice)
	}
	if !slices.Contains(pool.Programs(), "python3") {
		e.warn("programs", "execute_code is not offered, for want of python3; add it to the image, or to /usr/bin for the native sandbox")
	}
}
