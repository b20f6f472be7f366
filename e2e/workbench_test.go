package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

func pictureURL(width, height int) string {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, height)))
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(data.Bytes())
}

func withPicture(text, url string) []object {
	return []object{{"type": "text", "text": text}, {"type": "image_url", "image_url": object{"url": url}}}
}

// picturesIn lists the sizes of the PNGs in a request of any protocol.
func picturesIn(body []byte) (sizes []string) {
	for _, encoded := range regexp.MustCompile(`iVBORw0KGgo[\w+/=]+`).FindAll(body, -1) {
		size, _ := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
		sizes = append(sizes, fmt.Sprintf("%dx%d", size.Width, size.Height))
	}
	return sizes
}

func TestAModelSeesPicturesOnEveryProtocol(t *testing.T) {
	t.Parallel()
	var sent []byte
	script := func(_ context.Context, req *scripted.Request) scripted.Reply {
		if sent = req.Wire; sent == nil {
			sent = req.Body
		}
		if req.Round() == 0 && strings.HasSuffix(req.Prompt(), "look") && !strings.Contains(req.Last(), "is a picture") {
			return scripted.Do(scripted.Tool("read_file", scripted.Args{"path": "wide.png"}))
		}
		return scripted.Say("seen")
	}
	config := "upstreams:\n"
	for api, handler := range map[string]http.Handler{
		"chat": scripted.Script(script), "responses": scripted.Responses(script), "messages": scripted.NewAnthropic(script),
	} {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		config += fmt.Sprintf("  - {name: %s, api: %[1]s, models: [on-%[1]s], base_url: %q}\n", api, server.URL+"/v1")
	}
	p := startProxy(t, setup{Config: config + "profiles: {default: {limits: {history_tokens: 2000}}}"})
	wide, _ := base64.StdEncoding.DecodeString(strings.SplitN(pictureURL(3136, 200), ",", 2)[1])

	for _, api := range []string{"chat", "responses", "messages"} {
		via := p.With("X-Toolgate-Session", api)
		via.Do(http.MethodPut, "/v1/sessions/"+api+"/files/wide.png", wide)
		var messages []object
		say := func(text string) string {
			messages = append(messages, user(text))
			answer := via.Chat(with(completion(messages...), "model", "on-"+api)).Want(http.StatusOK)
			messages = append(messages, assistant(answer.Text()))
			return strings.Join(picturesIn(sent), " ")
		}
		wantEqual(t, api+": what the model saw", say("look"), "1568x100")
		wantContains(t, string(sent), "wide.png is a picture of 3136x200 pixels")
		wantEqual(t, api+": what it saw a turn later", say("and now?"), "1568x100")
		if api == "chat" {
			for range 8 {
				say("look")
			}
			wantEqual(t, "the pictures after nine", len(picturesIn(sent)), 8)
			wantContains(t, string(sent), "no longer shown")
			wantEqual(t, "the pictures in the transcript", len(picturesIn([]byte(via.Get("/v1/sessions/chat").Body))), 0)
		}
	}
}

func TestWorkbench(t *testing.T) {
	t.Parallel()
	skills := t.TempDir()
	for name, text := range map[string]string{
		"memo/SKILL.md": "---\nname: memo\ndescription: Writes memos.\n---\nBe brief.", "broken/SKILL.md": "no front matter",
	} {
		_ = os.Mkdir(filepath.Join(skills, filepath.Dir(name)), 0o755)
		if err := os.WriteFile(filepath.Join(skills, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	model := startModel(t, func(ctx context.Context, req *scripted.Request) scripted.Reply {
		if _, answer, found := strings.Cut(req.Prompt(), "say: "); found && (req.Round() > 0 || !strings.HasPrefix(req.Prompt(), "$")) {
			return scripted.Say(answer)
		}
		return handyModel(ctx, req)
	})
	p := startProxy(t, setup{Upstream: model.URL, Config: fmt.Sprintf(
		"keys: [{name: talker, key: %s, policy: {deny_paths: ['*.pem']}}, {name: skilled, key: %s, skills: [%q]}]", talkerKey, strangerKey, skills)})
	fresh := talk{via: p.As(talkerKey)}

	t.Run("attachments are files, under the names that people gave them", func(t *testing.T) {
		url := pictureURL(3, 2)
		parts := append(withPicture("$ ls uploads", url), object{"type": "file", "file": object{"filename": "re\u0301sume\u0301.txt", "file_data": "eA=="}})
		fresh.on(fresh.via.In(t)).say(parts).wants("image.png\nrésumé.txt")
		wantContains(t, string(model.LastRequest().Body), url, "uploads/image.png")
	})

	t.Run("the model's own link is the one link, and works", func(t *testing.T) {
		const prompt = "$ echo 42 > outputs/sums.csv; echo key > k.pem\nsay: Here are [the sums](sandbox:/workspace/outputs/sums.csv), not [this](/workspace/k.pem)."
		links := regexp.MustCompile(`\]\((http[^)]*)\)`)
		check := func(text string) {
			t.Helper()
			found := links.FindAllStringSubmatch(text, -1)
			if len(found) != 1 || strings.Contains(text, "sandbox:") || (client{t: t}).Get(found[0][1]).Body != "42\n" {
				t.Errorf("the answer is %q", text)
			}
		}
		first := fresh.on(fresh.via.In(t)).say(prompt)
		check(first.last.Text())
		wantEqual(t, "the files in the report", first.last.Get("toolgate.files.#").Int(), 1)
		check(first.say("say: Again: [sums](sums.csv)").last.Text())

		streamed := ""
		for event := range strings.Lines(first.via.Chat(with(completion(user(prompt+" ")), "stream", true)).Body) {
			streamed += gjson.Get(strings.TrimPrefix(event, "data: "), "choices.0.delta.content").Str
		}
		check(streamed)
		talk{via: first.via, messages: []object{user(prompt), assistant(streamed)}}.say("$ cat outputs/sums.csv").wants("42")
	})

	t.Run("skills are told of, read on demand, and their key's alone", func(t *testing.T) {
		wantContains(t, p.Log(), filepath.Join(skills, "broken"))
		talk{via: p.As(strangerKey).In(t)}.say(`read_file {"path": "/tmp/skills/memo/SKILL.md"}`).wants("Be brief.")
		system := model.LastRequest().Get("messages.0.content").Str
		if !strings.Contains(system, "memo: Writes memos.") || strings.Contains(system, "Be brief") || strings.Contains(system, "broken") {
			t.Errorf("the system message is %q", system)
		}
		fresh.on(fresh.via.In(t)).say("$ ls /tmp/skills").wants("No such file")
	})
}

// startIndex serves a package index with one small package in two versions, and with pip as a stub.
func startIndex(t *testing.T) *httptest.Server {
	files := map[string][]byte{}
	for _, release := range []string{"tiny-1", "tiny-2", "other-1", "pip-0"} {
		name, version, _ := strings.Cut(release, "-")
		var wheel bytes.Buffer
		w := zip.NewWriter(&wheel)
		for path, text := range map[string]string{
			name + "_module.py":             "version = " + version,
			release + ".dist-info/METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: " + version + "\n",
			release + ".dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			release + ".dist-info/RECORD":   "",
		} {
			file, _ := w.Create(path)
			fmt.Fprint(file, text)
		}
		_ = w.Close()
		file := "/" + release + "-py3-none-any.whl"
		files[file], files["/"+name+"/"] = wheel.Bytes(), fmt.Appendf(files["/"+name+"/"], "<a href=%q>%[1]s</a>", file)
	}
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "text/html"); files[r.URL.Path] == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(files[r.URL.Path])
	}))
	t.Cleanup(index.Close)
	return index
}

func TestPackagesAreInstalledForAllOrForOneSession(t *testing.T) {
	t.Parallel()
	index := startIndex(t)
	host := strings.TrimPrefix(index.URL, "http://")
	p := newProxy(t, setup{Upstream: startModel(t, handyModel).URL, Config: fmt.Sprintf(`
sandbox: {idle_timeout: 50ms}
keys:
  - {name: online, key: %s, policy: {egress: [%q], web_allow_private: [%[2]q]}}
  - {name: offline, key: %s}`, talkerKey, host, strangerKey)})
	sandboxenv.NeedNative(t)
	if _, status := p.Run("sandbox", "exec", "python3 -m pip --version"); status != 0 {
		testenv.Missing(t, "this test needs python3 with pip in /usr/bin")
	}
	if out, status := p.Run("sandbox", "install", "--index", index.URL, "tiny==1"); status != 0 || !strings.Contains(out, "tiny-1") {
		t.Fatalf("status %d: %s", status, out)
	}
	if out, status := p.Run("sandbox", "install", "--index", index.URL, "absent"); status == 0 || !strings.Contains(out, "nothing was installed") {
		t.Errorf("status %d: %s", status, out)
	}
	p.Start()
	offline := talk{via: p.As(strangerKey)}
	offline.say("$ python3 -c 'import tiny_module as m; print(m.version)'; touch /opt/toolgate/x").wants("1\n", "Read-only file system")
	offline.say(">>> import other_module").wants("other_module is not installed", "standard library", "toolgate sandbox install")
	testenv.Eventually(t, "the wish to be logged", func() bool { return strings.Contains(p.Log(), "wanted=other_module") })

	online := talk{via: p.As(talkerKey)}.say("$ python3 -m pip install -q --index-url " + index.URL + " tiny==2; echo status $?").wants("status 0")
	testenv.Eventually(t, "the sandboxes to be put away", func() bool {
		pool := p.Admin.Get("/admin/sandboxes")
		return pool.Get("idle").Int()+pool.Get("busy").Int()+pool.Get("stopping").Int() == 0
	})
	online.say(">>> import tiny_module; tiny_module.version * 21").wants("new sandbox", "42")
}
