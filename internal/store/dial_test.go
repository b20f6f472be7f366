package store_test

import (
	"testing"

	"toolgate/internal/testenv"
)

func TestSentinelsMasterIsCheckedUnderItsOwnName(t *testing.T) {
	t.Parallel()
	for name, trusted := range map[string]bool{"127.0.0.1": true, "localhost": true, "stranger.example": false} {
		if err := dial(t, testenv.RedisSentinelTLS(t, name)).Ping(t.Context()); (err == nil) != trusted {
			t.Errorf("a master with a certificate for %s gave %v", name, err)
		}
	}
}
