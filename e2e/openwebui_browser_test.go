package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"toolgate/internal/retry"
	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

const (
	appAdmin, appPassword = "admin@example.com", "made-up-password"

	salesTotal = "12505000"
	analysis   = `%matplotlib inline
import pandas as pd, matplotlib.pyplot as plt
sales = pd.read_csv("uploads/Umsätze.csv", sep=";", decimal=",", encoding="windows-1252")
sums = sales.groupby("Ort")["Betrag"].sum()
sums.plot.bar(); plt.show()
sums.to_frame().assign(Summe=sums.sum()).to_excel("outputs/sums.xlsx")`
)

// salesFile is a CSV as a German Excel saves it.
func salesFile(t *testing.T) string {
	rows := "Ort;Betrag\r\n"
	for n := 1; n <= 5000; n++ {
		rows += fmt.Sprintf("%s;%d,5\r\n", []string{"K\xf6ln", "M\xfcnchen", "Gie\xdfen"}[n%3], n)
	}
	path := filepath.Join(t.TempDir(), "Umsätze.csv")
	if err := os.WriteFile(path, []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// analyst goes on only while the tools tell it what a real model would need to know.
func analyst(ctx context.Context, req *scripted.Request) scripted.Reply {
	switch last := req.Last(); {
	case len(picturesIn([]byte(req.Get("messages|@reverse|0").Raw))) == 1:
		return scripted.Say("Here is [the workbook](sandbox:/workspace/outputs/sums.xlsx).")
	case !strings.Contains(req.Prompt(), "Chart my sales") || len(req.Tools()) == 0:
		return appModel(ctx, req)
	case req.Round() == 0:
		return scripted.Do(scripted.Tool("read_file", scripted.Args{"path": regexp.MustCompile(`uploads/\S+csv`).FindString(last), "limit": 3}))
	case strings.Contains(last, "München;1,5") && strings.Contains(last, "windows-1252"):
		return scripted.Do(scripted.Tool("execute_code", scripted.Args{"code": analysis}))
	case strings.Contains(last, "saved as outputs/figure-1.png"):
		return scripted.Do(scripted.Tool("read_file", scripted.Args{"path": "outputs/figure-1.png"}))
	default:
		return scripted.Say("Stuck at: " + last)
	}
}

func wantWorkbook(t *testing.T, url string) {
	t.Helper()
	data := []byte(client{t: t}.Get(url).Want(http.StatusOK).Body)
	book, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	sheet, _ := fs.ReadFile(book, "xl/worksheets/sheet1.xml")
	wantContains(t, string(sheet), "<v>"+salesTotal+"</v>")
}

// withPackages returns a data folder in which the usual packages are installed.
func withPackages(t *testing.T) string {
	data := t.TempDir()
	if err := os.Symlink(sandboxenv.Packages(t), filepath.Join(data, "packages")); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestASpreadsheetBecomesAChartBySDK(t *testing.T) {
	t.Parallel()
	python := sdkPython(t)
	p := startProxy(t, setup{Upstream: startModel(t, analyst).URL, DataDir: withPackages(t), Config: talkerKeys})
	if strings.Contains(p.Log(), "sandbox install") {
		t.Errorf("the start-up text misses packages that are there:\n%s", p.Log())
	}
	answer := runSDK(t, p, talkerKey, exec.Command(python, "sdk/workbench_client.py", salesFile(t)))
	links := regexp.MustCompile(`(?s)^Here is \[the workbook\]\((\S+)\)\.\s+!\[figure-1.png\]\(\S+\)\s*$`).FindStringSubmatch(answer)
	if links == nil {
		t.Fatal(answer)
	}
	wantWorkbook(t, links[1])
}

// startOpenWebUI starts the real app with the settings of compose.yaml, and returns a client of its admin's.
func startOpenWebUI(t *testing.T, address string, p *proxy) client {
	home, log := t.TempDir(), new(lockedBuffer)
	_, port, _ := strings.Cut(address, ":")
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `set -a && . "$1" && exec "$2" serve --host 127.0.0.1 --port "$3"`, "sh",
		testenv.InCheckout(t, "configs/open-webui.env"), installed(t, "open-webui/bin/open-webui"), port)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, log, log
	cmd.Env = []string{
		"PATH=/usr/bin:/bin", "HOME=" + home, "DATA_DIR=" + home, "STATIC_DIR=" + t.TempDir(), "OFFLINE_MODE=true", "ANONYMIZED_TELEMETRY=false",
		"OPENAI_API_BASE_URL=" + strings.Replace(p.URL, "127.0.0.1", "localhost", 1) + "/v1", "OPENAI_API_KEY=" + talkerKey,
		// The browser cannot resolve localhost, so a link works only if this has the effect that it needs in compose.
		fmt.Sprintf(`OPENAI_API_CONFIGS={"0": {"headers": {"Host": %q}}}`, strings.TrimPrefix(p.URL, "http://")),
		"WEBUI_ADMIN_EMAIL=" + appAdmin, "WEBUI_ADMIN_PASSWORD=" + appPassword,
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("log of Open WebUI:\n%s", lastLines(log.String(), 30))
		}
	})
	app := client{t: t, URL: "http://" + address}
	// On a busy machine it takes longer to start than Eventually waits.
	starting, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	for pause := (retry.Backoff{First: time.Second, Max: time.Second}); ; {
		if _, err := app.Try(starting, http.MethodGet, "/health", nil); err == nil {
			break
		}
		if pause.Wait(starting) != nil {
			t.Fatal("Open WebUI did not start")
		}
	}
	return app.As(app.Post("/api/v1/auths/signin", object{"email": appAdmin, "password": appPassword}).Want(http.StatusOK).Get("token").Str)
}

// An appPage is Open WebUI in a browser.
type appPage struct{ browser }

func (b appPage) signInAs(admin client, name string) {
	added := admin.Post("/api/v1/auths/add", object{"name": name, "email": name + "@example.com", "password": appPassword, "role": "user"})
	b.Visit(admin.URL + "/health")
	b.Eval(fmt.Sprintf("localStorage.token = %q", added.Want(http.StatusOK).Get("token").Str))
	b.Visit(admin.URL)
}

const lastAnswer = `[...document.querySelectorAll("#response-content-container")].at(-1)`

// await waits for the last answer to be complete and to match a pattern, and returns the match.
func (b appPage) await(pattern string) (match []string) {
	b.t.Helper()
	testenv.Eventually(b.t, "an answer like "+pattern, func() bool {
		text := b.Eval(`(e => e?.closest("[id^=message-]").querySelector(".regenerate-response-button") ? e.innerText : "")(` + lastAnswer + ")")
		match = regexp.MustCompile(pattern).FindStringSubmatch(text)
		return match != nil
	})
	return match
}

func (b appPage) send(text string) appPage {
	b.t.Helper()
	// A page that is still loading redraws its editor, which loses keys.
	testenv.Eventually(b.t, "the editor to take the message", func() bool {
		b.on("#chat-input", "", "(e.focus(), getSelection().selectAllChildren(e))")
		b.do(chromedp.KeyEvent(text))
		return strings.TrimSpace(b.See("#chat-input", "")) == text
	})
	b.Click("#send-message-button", "")
	return b
}

func TestTheRealOpenWebUI(t *testing.T) {
	if os.Getenv("OPEN_WEBUI") == "" {
		t.Skip("this takes minutes and 1 GB; run `make open-webui`")
	}
	address := testenv.FreeAddr(t)
	p := startProxy(t, setup{Upstream: startModel(t, analyst).URL, DataDir: withPackages(t), Config: fmt.Sprintf(`
keys:
  - name: open-webui
    key: %s
    profile: chat
    policy: {confirm_commands: [touch approved]}
    file_sources: [{kind: open-webui, url: "http://%s", email: %s, password: %s}]`, talkerKey, address, appAdmin, appPassword)})
	admin := startOpenWebUI(t, address, p)
	b := appPage{startBrowser(t)}
	defer func() {
		if t.Failed() {
			t.Logf("the page says:\n%s", b.Eval("document.body.innerText"))
		}
		if picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot()); err == nil && t.Failed() {
			_ = os.WriteFile(filepath.Join(t.ArtifactDir(), "open-webui.png"), picture, 0o600)
		}
	}()

	t.Log("Ann attaches a spreadsheet, and gets a chart and a workbook")
	b.signInAs(admin, "ann")
	b.See("#chat-input", "")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file][multiple]"), []string{salesFile(t)}))
	var fileID string
	testenv.Eventually(t, "the upload", func() bool {
		file := admin.Get("/api/v1/files/").Get("items.0")
		fileID = file.Get("id").Str
		return file.Get("data.status").Str == "completed" && b.Eval(`document.querySelector("form .spinner_ajPY")`) == "null"
	})
	b.send("Chart my sales").await("Here is the workbook")
	testenv.Eventually(t, "the chart", func() bool { return b.Eval(lastAnswer+`.querySelector("img")?.naturalWidth > 300`) == "true" })
	wantWorkbook(t, b.on("a", "the workbook", "e.href"))

	t.Log("She regenerates, and edits an earlier turn")
	b.send("$ echo x | tee -a log; echo lines $(wc -l < log) id $RANDOM$RANDOM")
	first := b.await(`lines 1 id (\d+)`)[1]
	b.Eval(`[...document.querySelectorAll(".regenerate-response-button")].at(-1).click()`)
	testenv.Eventually(t, "another answer", func() bool { return b.await(`lines 1 id (\d+)`)[1] != first })
	b.send("$ touch third; echo made $((1+2))").await("made 3")
	b.Eval(`document.querySelectorAll(".edit-user-message-button")[1].click()`)
	b.on("textarea[id^=message-edit]", "", "e.select()")
	b.do(chromedp.KeyEvent("$ echo files: $(ls) end"))
	b.Click("#confirm-edit-message-button", "")
	b.await("files: outputs uploads end")

	t.Log("She approves a call")
	code := b.send("$ touch approved; echo files: $(ls) end").await(`approve \w{8}`)[0]
	b.send(code).await("files: approved outputs uploads end")
	session := p.Admin.Get("/admin/sessions").Get("data.0")
	wantEqual(t, "the session", session.Get("[title,model,user_name]").Raw, `["Chart my sales","`+scripted.Model+`","ann@example.com"]`)

	t.Log("Bob gets none of it, not even by naming her file")
	b.signInAs(admin, "bob")
	b.send("$ echo files: $(ls) end").await("files: end")
	bob := admin.As(b.Eval("localStorage.token"))
	posing := with(completion(user(attached(fileID, "a.csv")+"$ cat uploads/a.csv")), "user", session.Get("user").Str)
	wantContains(t, bob.Post("/openai/chat/completions", posing).Want(http.StatusOK).Text(), "no such file of this user's")
}
