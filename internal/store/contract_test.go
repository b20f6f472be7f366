package store_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"toolgate/internal/store"
	"toolgate/internal/testenv"
)

// subject is a store under test, with a space of the test's own.
type subject struct {
	*testing.T
	store.Store
	ctx   context.Context
	space string
}

func (s subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s subject) get(names ...string) [][]byte {
	s.Helper()
	values, err := s.Get(s.ctx, s.space, names...)
	s.must(err)
	return values
}

func (s subject) put(name, value string, ttl time.Duration) {
	s.Helper()
	s.must(s.Put(s.ctx, s.space, name, []byte(value), ttl))
}

func (s subject) swap(name string, old, next []byte, ttl time.Duration) bool {
	s.Helper()
	swapped, err := s.Swap(s.ctx, s.space, name, old, next, ttl)
	s.must(err)
	return swapped
}

func (s subject) awaitExpiry(name string) {
	testenv.Eventually(s.T, name+" to expire", func() bool { return s.get(name)[0] == nil })
}

var contract = map[string]func(subject){
	"values come back in the order asked for": func(s subject) {
		s.put("binary", "\x00\xff", 0)
		s.put("empty", "", time.Hour)
		s.put(`é "{x}"`, "odd name", 0)
		want := [][]byte{{}, nil, []byte("\x00\xff"), []byte("odd name"), {}}
		if got := s.get("empty", "missing", "binary", `é "{x}"`, "empty"); !reflect.DeepEqual(got, want) {
			s.Errorf("got %#v", got)
		}
		s.must(s.Delete(s.ctx, s.space, "binary", "empty", "missing"))
		if got := s.get("binary", "empty"); got[0] != nil || got[1] != nil {
			s.Errorf("after Delete: %q", got)
		}
	},
	"empty lists of names are harmless": func(s subject) {
		s.get()
		s.must(errors.Join(s.Delete(s.ctx, s.space), s.Touch(s.ctx, s.space, time.Hour), s.Unindex(s.ctx, s.space, "i")))
	},
	"spaces are apart however they are named": func(s subject) {
		s.put("x}:v:y", "mine", 0)
		for _, space := range []string{"", s.space + "}:v:x", "}", "{}"} {
			values, err := s.Get(s.ctx, space, "y", "x}:v:y")
			if s.must(err); values[0] != nil || values[1] != nil {
				s.Errorf("space %q sees %q", space, values)
			}
		}
	},
	"a swap needs the present value": func(s subject) {
		a, b, empty := []byte("a"), []byte("b"), []byte{}
		for i, step := range []struct {
			old, next []byte
			want      bool
		}{
			{nil, nil, true}, {a, b, false}, {empty, b, false}, {nil, a, true}, {nil, b, false}, {nil, nil, false}, {b, nil, false},
			{a, a, true}, {a, empty, true}, {nil, a, false}, {empty, b, true}, {b, nil, true}, {b, a, false}, {nil, b, true},
		} {
			if got := s.swap("x", step.old, step.next, time.Hour); got != step.want {
				s.Fatalf("step %d: Swap(%q, %q) = %v", i, step.old, step.next, got)
			}
		}
	},
	"racing swaps lose no update": func(s subject) {
		s.put("count", "0", 0)
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for won := 0; won < 10; {
					old := s.get("count")[0]
					n, _ := strconv.Atoi(string(old))
					if s.swap("count", old, []byte(strconv.Itoa(n+1)), 0) {
						won++
					}
				}
			})
		}
		wg.Wait()
		if got := string(s.get("count")[0]); got != "40" {
			s.Errorf("count = %s", got)
		}
	},
	"an expired value is gone for every purpose": func(s subject) {
		s.put("put", "x", time.Microsecond)
		s.swap("swapped", nil, []byte("x"), time.Microsecond)
		s.put("touched", "x", 0)
		s.must(s.Touch(s.ctx, s.space, time.Microsecond, "touched"))
		for _, name := range []string{"put", "swapped", "touched"} {
			s.awaitExpiry(name)
			s.must(s.Touch(s.ctx, s.space, time.Hour, name))
			if s.swap(name, []byte("x"), []byte("y"), 0) || !s.swap(name, nil, []byte("y"), 0) {
				s.Errorf("%s came back", name)
			}
		}
	},
	"an index ranges from the highest score": func(s subject) {
		const micros = 1_800_000_000_000_001
		for _, e := range []store.Entry{{Member: "a", Score: 9}, {Member: "b", Score: 2}, {Member: "c", Score: 2}, {Member: "d", Score: micros}, {Member: "gone", Score: 5}, {Member: "a", Score: -1}} {
			s.must(s.Index(s.ctx, s.space, "i", e.Member, e.Score))
		}
		s.must(s.Unindex(s.ctx, s.space, "i", "gone", "missing"))
		all := []store.Entry{{Member: "d", Score: micros}, {Member: "c", Score: 2}, {Member: "b", Score: 2}, {Member: "a", Score: -1}}
		for _, c := range []struct {
			below int64
			limit int
			want  []store.Entry
		}{{math.MaxInt64, 0, all}, {micros + 1, 2, all[:2]}, {micros, 10, all[1:]}, {-1, 10, nil}} {
			got, err := s.Range(s.ctx, s.space, "i", c.below, c.limit)
			if s.must(err); !slices.Equal(got, c.want) {
				s.Errorf("Range(%d, %d) = %v", c.below, c.limit, got)
			}
		}
	},
	"subscribers hear their topic until they leave": func(s subject) {
		ctx, leave := context.WithCancel(s.ctx)
		subscribers := []<-chan []byte{s.Subscribe(ctx, "news"), s.Subscribe(ctx, "news")}
		s.must(s.Publish(s.ctx, "other", []byte("no")))
		s.must(s.Publish(s.ctx, "news", []byte("yes")))
		for _, messages := range subscribers {
			if got := string(<-messages); got != "yes" {
				s.Errorf("heard %q", got)
			}
		}
		leave()
		if _, open := <-subscribers[0]; open {
			s.Error("the channel is still open")
		}
	},
	"a caller that gives up is not an outage": func(s subject) {
		ctx, cancel := context.WithCancelCause(s.ctx)
		cause := errors.New("the client left")
		cancel(cause)
		if _, err := s.Get(ctx, s.space, "x"); !errors.Is(err, cause) || errors.Is(err, store.ErrUnavailable) {
			s.Errorf("got %v", err)
		}
	},
	"an older format is stamped over, and a newer one refused": func(s subject) {
		s.space = ""
		s.must(store.CheckFormat(s.ctx, s))
		s.put("format", "1", 0)
		s.must(store.CheckFormat(s.ctx, s))
		checked := string(s.get("format")[0])
		s.must(store.StampFormat(s.ctx, s))
		if stamped := string(s.get("format")[0]); checked != "1" || stamped != "2" {
			s.Errorf("the stamp is %s after a check and %s after stamping", checked, stamped)
		}
		s.put("format", "3", 0)
		for _, err := range []error{store.CheckFormat(s.ctx, s), store.StampFormat(s.ctx, s)} {
			if !errors.Is(err, store.ErrNewerFormat) {
				s.Errorf("got %v", err)
			}
		}
	},
	"a purge empties one space": func(s subject) {
		neighbour := s
		s.space, neighbour.space = "purged*", "purged* not"
		for _, in := range []subject{s, neighbour} {
			in.put("value", "x", 0)
			in.must(in.Index(in.ctx, in.space, "index", "member", 1))
		}
		s.must(s.Purge(s.ctx, s.space))
		for want, in := range []subject{s, neighbour} {
			members, err := in.Range(in.ctx, in.space, "index", math.MaxInt64, 0)
			if value := in.get("value")[0]; err != nil || len(members) != want || len(value) != want {
				s.Errorf("%q has %q and %v, %v", in.space, value, members, err)
			}
		}
	},
}

func runContract(t *testing.T, s store.Store) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) { test(subject{t, s, t.Context(), name}) })
	}
}
