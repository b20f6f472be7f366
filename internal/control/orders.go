package control

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"toolgate/internal/store"
)

const (
	ordersName   = "control/orders"
	ordersFormat = 1
	// A stop is kept for stopsLast, which is ample for every replica to read it.
	// Beyond maxStops the oldest go sooner, so that the record stays small.
	stopsLast = time.Minute
	maxStops  = 1000
)

// orders is the one record that all replicas follow.
type orders struct {
	V         int             `json:"v"`
	Serial    int64           `json:"serial"` // rises with each change
	PausedAll bool            `json:"paused_all,omitempty"`
	Paused    map[string]bool `json:"paused,omitempty"` // by key
	Stops     map[string]stop `json:"stops,omitempty"`  // by target
}

// A stop ends the runs that began before it. A pause leaves one too, so that
// it takes effect even if it is lifted before a replica has read it.
type stop struct {
	Serial int64     `json:"serial"`
	At     time.Time `json:"at"`
}

// target names a run or a session, all of a key's work, or with neither, all work.
func target(key, name string) string { return strconv.Itoa(len(key)) + ":" + key + name }

func (o orders) pauses(key string) bool { return o.PausedAll || o.Paused[key] }

func (o orders) stopsAfter(serial int64, key, name string) bool {
	return o.Stops[target(key, name)].Serial > serial
}

func (o *orders) addStop(key, name string) {
	o.Stops[target(key, name)] = stop{o.Serial, time.Now().UTC()}
	if len(o.Stops) > maxStops {
		oldest := slices.MinFunc(slices.Collect(maps.Keys(o.Stops)), func(a, b string) int { return int(o.Stops[a].Serial - o.Stops[b].Serial) })
		delete(o.Stops, oldest)
	}
}

func (o *orders) setPaused(key string, paused bool) {
	switch {
	case key == "":
		o.PausedAll = paused
	case paused:
		o.Paused[key] = true
	default:
		delete(o.Paused, key)
	}
}

// Abort stops those of a key's runs that are bound to name. Later ones may use it again.
func (c *Control) Abort(ctx context.Context, key, name string) error {
	if name == "" {
		return errors.New("there is nothing to abort")
	}
	return c.order(ctx, func(o *orders) { o.addStop(key, name) })
}

// Stop ends a key's runs as Pause does, but refuses no new ones.
func (c *Control) Stop(ctx context.Context, key string) error {
	return c.order(ctx, func(o *orders) { o.addStop(key, "") })
}

// Pause stops a key's runs, or with "" all runs, and refuses new ones until
// Resume. It survives a restart.
func (c *Control) Pause(ctx context.Context, key string) error {
	return c.order(ctx, func(o *orders) {
		o.setPaused(key, true)
		o.addStop(key, "")
	})
}

// Resume undoes the Pause that had the same argument: resuming everything
// leaves the keys that were paused by name as they are.
func (c *Control) Resume(ctx context.Context, key string) error {
	return c.order(ctx, func(o *orders) { o.setPaused(key, false) })
}

// Pauses is what is paused.
type Pauses struct {
	All  bool     `json:"all"`
	Keys []string `json:"keys"`
}

// Paused returns what this replica knows to be paused, without I/O.
func (c *Control) Paused() Pauses {
	c.mu.Lock()
	defer c.mu.Unlock()
	keys := slices.AppendSeq([]string{}, maps.Keys(c.orders.Paused))
	slices.Sort(keys)
	return Pauses{c.orders.PausedAll, keys}
}

// Refresh reads the orders now, rather than within the next second.
func (c *Control) Refresh(ctx context.Context) error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	values, err := c.store.Get(ctx, "", ordersName)
	if err != nil {
		return err
	}
	o, err := decodeOrders(values[0])
	if err == nil {
		c.enforce(o)
	}
	return err
}

func (c *Control) order(ctx context.Context, change func(*orders)) error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	var o orders
	err := store.Update(store.Urgent(ctx), c.store, "", ordersName, func(old []byte) (next []byte, _ time.Duration, err error) {
		if o, err = decodeOrders(old); err != nil {
			return nil, 0, err
		}
		// Starting from the time keeps serials rising when the store loses the record.
		o.V, o.Serial = ordersFormat, max(o.Serial+1, time.Now().UnixMicro())
		maps.DeleteFunc(o.Stops, func(_ string, s stop) bool { return time.Since(s.At) > stopsLast })
		change(&o)
		next, err = json.Marshal(o)
		return next, 0, err
	})
	if err != nil {
		return err
	}
	c.enforce(o)
	_ = c.store.Publish(ctx, topic, nil) // the others also poll
	return nil
}

func decodeOrders(raw []byte) (o orders, err error) {
	o = orders{Paused: map[string]bool{}, Stops: map[string]stop{}}
	if raw != nil {
		err = store.Unmarshal("the record of pauses", raw, ordersFormat, &o)
	}
	return o, err
}

func (c *Control) enforce(o orders) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o.Serial == c.orders.Serial {
		return
	}
	seen := c.orders.Serial
	c.orders = o
	for h := range c.runs {
		h.obey(o)
	}
	if c.onStop != nil {
		c.onStop(func(key, session string) bool {
			return o.pauses(key) || o.stopsAfter(seen, "", "") || o.stopsAfter(seen, key, "") || o.stopsAfter(seen, key, session)
		})
	}
}
