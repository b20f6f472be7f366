package doctor

import (
	"context"

	"toolgate/internal/store"
)

// redis looks for the server settings under which spend would be forgotten.
func (e *examination) redis(ctx context.Context) {
	client, err := store.DialRedis(e.cfg.Redis)
	if e.fail("store", err) {
		return
	}
	defer client.Close()
	for _, want := range []struct{ setting, value, risk string }{
		{"maxmemory-policy", "noeviction", "Redis may drop spend and keys when it is full"},
		{"appendonly", "yes", "Redis loses recent spend when it restarts"},
	} {
		got, err := client.ConfigGet(ctx, want.setting).Result()
		if err != nil {
			e.warn("store", "Redis does not show its %s; make sure that it is %s", want.setting, want.value)
		} else if got[want.setting] != want.value {
			e.warn("store", "%s; set its %s to %s", want.risk, want.setting, want.value)
		}
	}
}
