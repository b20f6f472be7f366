package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/store"
	"toolgate/internal/testenv"
)

var newFixtures = flag.String("fixtures", "", "make stored-data fixtures with this name, such as the release's")

// century keeps everything in a fixture from expiring, whatever the date.
const century = `
sessions: {ttl: 36500d}
audit: {retention: 36500d}
sandbox: {pool_size: 0}
models: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 4}]
profiles: {default: {tools: [terminal, files, planning, memory], policy: {approver: user, confirm_commands: [touch]}}}
` + talkerKeys

// keepsakes is what the clients of a fixture still hold.
type keepsakes struct {
	Key     string   // made through the admin API
	Spent   int64    // by that key, in nano-dollars
	Link    string   // to a file
	History []object // ends in a question for approval

	Format2 *format2 `json:",omitempty"`
}

func TestMakeFixtures(t *testing.T) {
	if *newFixtures == "" {
		return
	}
	if made, _ := filepath.Glob("testdata/stored/" + *newFixtures + "-*.zip"); made != nil {
		t.Fatalf("%v must never be replaced; choose a new name", made)
	}
	for _, kind := range []string{"sqlite", "redis"} {
		dir, config := t.TempDir(), century
		var server *testenv.RedisServer
		if kind == "redis" {
			server = testenv.Redis(t)
			config += "redis: " + server.URL()
		}
		p := startProxy(t, setup{Upstream: startModel(t, handyModel).URL, Config: config, DataDir: filepath.Join(dir, "data"), Prepare: func(cmd *exec.Cmd) {
			cmd.Args[slices.Index(cmd.Args, "--config")+1] = "toolgate.yaml" // since the audit trail names it
		}})
		kept, err := json.MarshalIndent(useEveryFormat(p), "", "  ")
		p.Stop()
		err = errors.Join(err, keepForGood(t, p, server), os.WriteFile(filepath.Join(dir, "client.json"), kept, 0o600), os.RemoveAll(filepath.Join(dir, "data", "ballast")))
		if server != nil {
			err = errors.Join(err, askRedis(t, server, "SAVE"), os.Rename(filepath.Join(server.Dir, "dump.rdb"), filepath.Join(dir, "dump.rdb")))
		}
		var packed bytes.Buffer
		w := zip.NewWriter(&packed)
		err = errors.Join(err, w.AddFS(os.DirFS(dir)), w.Close(), os.MkdirAll("testdata/stored", 0o755))
		if err := errors.Join(err, os.WriteFile("testdata/stored/"+*newFixtures+"-"+kind+".zip", packed.Bytes(), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func useEveryFormat(p *proxy) keepsakes {
	key := p.Admin.Post("/admin/keys", object{"name": "old", "budgets": []object{{"usd": 5, "per": "total"}}}).Want(http.StatusCreated).Get("key").Str
	p.Admin.Post("/admin/pause", object{"key": "stranger"}).Want(http.StatusOK)
	ann := p.As(key).With("X-Toolgate-User", "ann")
	ann.Do(http.MethodPut, "/v1/sessions/diary/files/day", "rainy").Want(http.StatusOK)

	k := talk{via: ann}.say([]object{
		{"type": "text", "text": "$ for i in $(seq 20); do echo $i > $i; done; mkdir empty outputs; ln -s 7 link; chmod 700 7"},
		{"type": "file", "file": object{"filename": "sent.txt", "file_data": base64.StdEncoding.EncodeToString([]byte("uploaded"))}},
	})
	k = k.say(`append_memory {"scope": "user", "content": "ann likes plums"}`).say(`scratchpad {"content": "paint the shed"}`)
	k.say("$ echo abandoned > outputs/result")
	k = k.say("$ echo linked > outputs/result") // a fork, whose manifest builds on its parent's
	link := strings.TrimPrefix(k.last.Get("toolgate.files.0.url").Str, p.URL)
	k = k.say("$ touch approved").wants("approve")
	return keepsakes{Key: key, Spent: awaitSettled(ann), Link: link, History: k.messages, Format2: useFormat2(p)}
}

// keepForGood takes the expiry from the records that no setting makes last, such as a run's.
func keepForGood(t *testing.T, p *proxy, server *testenv.RedisServer) error {
	if server != nil {
		return askRedis(t, server, "EVAL", "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('PERSIST', key) end return 1", 0)
	}
	db, err := store.OpenSQLite(filepath.Join(p.DataDir, "records.db"))
	if err != nil {
		return err
	}
	_, err = db.Exec("UPDATE store_values SET expires = ?", math.MaxInt64)
	return errors.Join(err, db.Close())
}

func askRedis(t *testing.T, server *testenv.RedisServer, command ...any) error {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: time.Minute})
	defer client.Close()
	return client.Do(t.Context(), command...).Err()
}

// A fixture is an unpacked one, with a proxy that is ready to start on it.
type fixture struct {
	*proxy
	model *model
	redis *testenv.RedisServer // nil for SQLite
	kept  keepsakes
}

func eachFixture(t *testing.T, test func(*testing.T, fixture)) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/stored/*.zip")
	if len(archives) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			dir, f, config := t.TempDir(), fixture{model: startModel(t, handyModel)}, century
			packed, err := zip.OpenReader(archive)
			if err != nil {
				t.Fatal(err)
			}
			defer packed.Close()
			err = os.CopyFS(dir, packed)
			kept, _ := os.ReadFile(filepath.Join(dir, "client.json"))
			if err := errors.Join(err, json.Unmarshal(kept, &f.kept)); err != nil {
				t.Fatal(err)
			}
			if strings.HasSuffix(archive, "-redis.zip") {
				f.redis = testenv.Redis(t, "--appendonly", "no", "--dir", dir)
				config += "redis: " + f.redis.URL()
			}
			f.proxy = newProxy(t, setup{Upstream: f.model.URL, Config: config, DataDir: filepath.Join(dir, "data")})
			test(t, f)
		})
	}
}

func TestStoredDataOfEveryReleaseOpens(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		if later := f.kept.Format2; later != nil {
			later.checkLedger(t, f)
			f.Start()
			later.check(t, f)
		} else {
			f.Start()
		}
		ann := f.As(f.kept.Key).With("X-Toolgate-User", "ann")
		wantEqual(t, "the spend", awaitSettled(ann), f.kept.Spent)
		f.As(strangerKey).Chat(completion(user("hello"))).WantError(http.StatusServiceUnavailable, "paused")
		wantEqual(t, "the linked file", f.Get(f.kept.Link).Body, "linked\n")
		talk{via: ann.With("X-Toolgate-Session", "diary")}.say("$ cat day").wants("rainy")

		k := talk{via: ann, messages: f.kept.History}.say("approve")
		wantEqual(t, "the approved call's outcome", k.last.Get("toolgate.tool_calls.0.outcome").Str, "ok")
		wantEqual(t, "the count of tool results", len(f.model.LastRequest().Results()), 5)
		k = k.say("$ echo [$(cat uploads/sent.txt link 20 approved) $(stat -c %a 7) $(ls -d empty)]").wants("[uploaded7 20 700 empty]")
		k.say("scratchpad {}").wants("paint the shed").say(`read_memory {"scope": "user"}`).wants("plums")

		wantContains(t, ann.Get("/v1/sessions/"+k.session()).Want(http.StatusOK).Body, "echo linked")
		ann.Post("/v1/sessions/"+k.session()+"/rollback", object{"checkpoint": "c1"}).Want(http.StatusOK)
		wantEqual(t, "the count of sessions", f.Admin.Get("/admin/sessions?key=old").Get("data.#").Int(), 3)
		f.Stop()
		if out, status := f.Run("audit", "verify", "--data-dir", f.DataDir); status != 0 {
			t.Errorf("the audit trail does not verify: %s", out)
		}
	})
}

func TestStoredDataOfANewerReleaseIsRefused(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		if err := stampStore(t, f, 99); err != nil {
			t.Fatal(err)
		}
		serve := f.Command("serve", "--config", f.ConfigFile, "--upstream", f.model.URL)
		defer time.AfterFunc(time.Minute, func() { _ = serve.Process.Kill() }).Stop()
		out, _ := serve.CombinedOutput()
		wantEqual(t, "the exit status", serve.ProcessState.ExitCode(), 1)
		wantContains(t, string(out), "format 99", "upgrade")
	})
}

func stampStore(t *testing.T, f fixture, format int) error {
	if f.redis != nil {
		return askRedis(t, f.redis, "SET", "toolgate:{@}:v:format", format)
	}
	db, err := store.OpenSQLite(filepath.Join(f.DataDir, "records.db"))
	if err != nil {
		return err
	}
	records := store.NewSQLite(db)
	return errors.Join(records.Put(t.Context(), "", "format", fmt.Append(nil, format), 0), records.Close())
}
