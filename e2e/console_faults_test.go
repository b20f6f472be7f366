package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/sandboxenv"
)

// consoleConfig makes each call of consoleModel cost $0.0125, of which $0.0005 is for cached input.
const consoleConfig = `
sandbox: {pool_size: 1, image: "` + sandboxenv.Image + `"}
models: [{name: scripted, input_usd_per_mtok: 10, cached_input_usd_per_mtok: 1, output_usd_per_mtok: 10}]
admin: {tokens: [{name: vera, token: looks, role: viewer}, {name: bill, token: pays, role: billing}]}
teams: [{name: acme, budgets: [{usd: 500, per: total}]}]
profiles:
  default: {budgets: [{tokens: 900000, per: total}], tools: [terminal, files, memory], policy: {approver: operator, confirm_commands: [touch]}}
keys: [{name: payer, key: ` + payerKey + `, team: acme, labels: {site: north}}, {name: unlimited, key: ` + unlimitedKey + `, budgets: []}]
`

// consoleModel is the shell model, but it hangs on the prompt "wait, please", and fails after the command "$ echo doomed".
func consoleModel(ctx context.Context, req *scripted.Request) scripted.Reply {
	switch {
	case strings.Contains(req.Prompt(), "wait, please"):
		<-ctx.Done()
	case strings.Contains(req.Prompt(), "$ echo doomed") && req.Round() > 0:
		return scripted.Reply{Status: http.StatusBadRequest, Text: `{"error":{"message":"the model is on strike"}}`}
	}
	reply := scripted.Shell(ctx, req)
	message := object{"role": "assistant", "content": reply.Text}
	for _, call := range reply.Calls {
		message["tool_calls"] = []object{{"id": "call", "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}}}
	}
	body, _ := json.Marshal(object{
		"choices": []object{{"message": message, "finish_reason": "stop"}},
		"usage":   object{"prompt_tokens": 1500, "completion_tokens": 200, "prompt_tokens_details": object{"cached_tokens": 500}},
	})
	return scripted.Reply{Status: http.StatusOK, Text: string(body)}
}

// A desk is a proxy, and a browser that is signed in to its console.
type desk struct {
	browser
	*proxy
	payer client
}

func openDesk(t *testing.T, s setup) desk {
	s.Upstream, s.Config = startModel(t, consoleModel).URL, consoleConfig+s.Config
	d := desk{browser: startBrowser(t), proxy: startProxy(t, s)}
	d.payer = d.As(payerKey)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page reads: %s", strings.Join(strings.Fields(d.Eval("document.body.innerText")), " "))
		}
	})
	d.Visit(d.Admin.URL)
	d.Type("#token", adminToken+"\r")
	d.See("h1", "Overview")
	return d
}

func (d desk) open(place string) { d.Eval(fmt.Sprintf("location.hash = %q", "#/"+place)) }

// openSession shows the timeline of the session of that name, once there is one.
func (d desk) openSession(name string) {
	d.open("sessions?search=" + name)
	d.Click("td a", "")
}

func (d desk) set(selector, value string) {
	d.t.Helper()
	d.on(selector, "", fmt.Sprintf(`(e.value = %q, e.dispatchEvent(new Event("input", {bubbles: true})), e.dispatchEvent(new Event("change")))`, value))
}

func (d desk) awaitNone(selector string) {
	d.t.Helper()
	testenv.Eventually(d.t, "no "+selector, func() bool { return d.Eval(fmt.Sprintf("document.querySelector(%q)", selector)) == "null" })
}

// begin sends a prompt, and returns a channel for its answer.
func begin(c client, prompt string) <-chan response {
	answer := make(chan response, 1)
	go func() {
		resp, _ := c.Try(c.t.Context(), http.MethodPost, chatPath, completion(user(prompt)))
		answer <- resp
	}()
	return answer
}

func TestTheConsoleDoesOnlyWhatWasAsked(t *testing.T) {
	t.Parallel()
	d := openDesk(t, setup{})
	fields := func(path string) string { return d.Admin.Get("/admin/keys/app").Get("fields." + path).Raw }
	patch := func(change object) { d.Admin.Do(http.MethodPatch, "/admin/keys/app", change).Want(http.StatusOK) }
	d.Admin.Post("/admin/keys", object{"name": "app"}).Want(http.StatusCreated)

	// A budget is added to those that the key inherits, and what someone else changed meanwhile stays.
	d.open("keys/app")
	d.Click("button", "Change")
	d.Click("dialog button", "Add a budget")
	patch(object{"profile": "chat"})
	d.Click("dialog button", "Save")
	d.awaitNone("dialog")
	wantEqual(t, "the key's fields", fields("[profile,budgets]"), `["chat",[{"per":"total","tokens":900000},{"per":"day","usd":10}]]`)

	// A change to the same field is a conflict.
	d.Click("button", "Change")
	d.set("dialog [name=expires]", "2099-01-01")
	patch(object{"expires_at": "2098-01-01"})
	d.Click("dialog button", "Save")
	d.See("dialog .notice", "Someone else has changed the expiry")
	d.Click("dialog button", "Cancel")
	wantEqual(t, "the expiry", fields("expires_at"), `"2098-01-01"`)

	// A rotation that is under way has no Cancel, and its secret is shown whatever happens to the dialog.
	d.Eval(`(() => { const real = fetch; fetch = (url, o) => url.endsWith("/rotate") ? new Promise(go => window.go = go).then(() => real(url, o)) : real(url, o) })()`)
	d.Click("button", "Rotate")
	d.Click("dialog button", "Rotate")
	d.See("dialog", "can no longer be cancelled")
	d.Eval(`document.querySelector("dialog").close(), go()`)
	secret := d.See(".secret", "tg-")
	d.on("dialog button", "Done", `e.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
	wantEqual(t, "the secret after a second click", d.See(".secret", "tg-"), secret)
	d.Click("dialog button", "Done")

	// A double click pauses once, and a new key of the same name is warned of.
	d.on("main button", "Pause", "(e.click(), e.click(), setTimeout(() => e.click(), 200))")
	d.See("main button", "Resume")
	wantEqual(t, "what is paused", d.Admin.Get("/admin/status").Get("paused.keys").Raw, `["app"]`)
	d.Click("button", "Revoke")
	d.Click("dialog button", "Revoke")
	d.Click("button", "New key")
	d.Type("dialog [name=name]", "app\r")
	d.See("dialog .notice", "would take over its pause")
	d.set("dialog [name=name]", "no spaces")
	d.Click("dialog button", "Create key")
	d.See("dialog .notice", `The name is "no spaces"`)
	d.Click("dialog button", "Cancel")

	// A click that was aimed at one call does not decide on the one that moves into its place.
	first := begin(d.payer.With("X-Toolgate-Session", "one"), "$ touch one")
	d.open("approvals")
	d.See(".approval", "touch one")
	second := begin(d.payer.With("X-Toolgate-Session", "two"), "$ touch two")
	d.See(".approval", "touch two")
	d.on(".approval:first-child .deny", "", `(new MutationObserver((_, seen) => {
		if (document.body.innerText.includes("touch one")) return
		document.querySelector(".approval .deny").click(), seen.disconnect()
	}).observe(document.querySelector("main"), {childList: true, subtree: true}), e.click())`)
	wantEqual(t, "the first call", (<-first).Get("toolgate.tool_calls.0.outcome").Str, "denied")
	d.awaitNone(".approval + .approval")
	d.Click(".approval button", "Approve")
	wantEqual(t, "the second call", (<-second).Get("toolgate.tool_calls.0.outcome").Str, "ok")

	// Notes that came since are not erased, and the editor follows the fields.
	notes := "/admin/memory/payer?user=ann"
	d.Admin.Do(http.MethodPut, notes, "tea").Want(http.StatusOK)
	d.open("memory?key=payer")
	d.Click(".owners a", "ann")
	d.See(".card", "Notes on ann")
	d.Admin.Do(http.MethodPut, notes, "tea, and plums").Want(http.StatusOK)
	d.Click("button", "Save")
	d.See(".conflict", "tea, and plums")
	d.set("[name=user]", "bob")
	wantEqual(t, "whether Save shows", d.Eval(`document.querySelector(".save").checkVisibility()`), "false")
	d.Click("button", "Open")
	d.See(".card", "Notes on bob")
	d.Click("button", "Save")
	d.See(".toast", "nothing was deleted")
	wantEqual(t, "ann's notes", d.Admin.Get(notes).Body, "tea, and plums")
}

func TestTheConsoleFollowsASession(t *testing.T) {
	for _, backend := range []string{"native", "docker"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			if backend == "docker" {
				sandboxenv.Engine(t)
			}
			d := openDesk(t, setup{Backend: backend, Env: []string{"DOCKER_HOST=" + os.Getenv("DOCKER_HOST")}})
			site := d.payer.With("X-Toolgate-Session", "site")
			file := func(name string) int { return site.Get("/v1/sessions/site/files/" + name).Status }

			// A tool turn, two plain turns and a tool turn are six calls.
			site.Do(http.MethodPut, "/v1/sessions/site/files/sent", "uploaded").Want(http.StatusOK)
			site.Ask("$ cat sent")
			site.Ask("hello")
			site.Ask("thanks")
			site.Ask("$ head -c 9 /dev/zero > zeros; echo R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs= | base64 -d > dot.gif")
			d.openSession("site")
			wantContains(t, strings.Join(strings.Fields(d.See(".side dl", "$0.075")), " "), "Cost $0.075 – of rounds $0.025 – of answers $0.05")
			d.See("li.workspace", "After an upload")
			d.See(".checkpoints", "After round 2")
			d.Click(".round summary", "2 paths changed")
			d.See(".why", "binary")
			testenv.Eventually(t, "the picture", func() bool { return d.on("img.picture", "", "e.naturalWidth") == "1" })

			// A live run shows its prompt and its command. A rollback waits for it, and Cancel ends that.
			running := begin(site, "$ sleep 600")
			d.See(".running", "sleep 600")
			d.See(".user .speech", "$ sleep 600")
			d.Click(".checkpoints button", "Roll back")
			d.See("dialog .files", "zeros")
			d.Click("dialog button", "Roll back")
			d.See("dialog", "Waiting for the running request")
			d.Click("dialog button", "Cancel")
			d.Click("button", "Abort")
			wantEqual(t, "why it stopped", (<-running).Get("toolgate.stopped").Str, "aborted")
			d.See(".side .badge", "aborted")
			wantEqual(t, "the file after Cancel", file("zeros"), http.StatusOK)
			wantEqual(t, "whether the diff is still open", d.Eval(`document.querySelector(".round details").open`), "true")

			// A rollback is in the timeline, and can be undone there.
			d.Click(".checkpoints button", "Roll back")
			d.Click("dialog button", "Roll back")
			d.See("li.workspace", "Rolled back")
			wantEqual(t, "the file after the rollback", file("zeros"), http.StatusNotFound)
			d.Click("li.workspace button", "Undo")
			d.Click("dialog button", "Roll back")
			testenv.Eventually(t, "the file to be back", func() bool { return file("zeros") == http.StatusOK })

			// A request that only waits for the model is live too, and the pause switch stops it.
			running = begin(site, "wait, please")
			d.See(".timeline", "Waiting for the model")
			d.See("button", "Abort")
			d.Click("aside button", "Pause everything")
			d.Click("dialog button", "Pause everything")
			wantEqual(t, "why it stopped", (<-running).Get("toolgate.stopped").Str, "aborted")
			d.Click("aside button", "Resume")
			d.See("aside button", "Pause everything")

			site.Chat(completion(user("$ echo doomed"))).Want(http.StatusFailedDependency)
			d.See(".failure", "The model is on strike.")
		})
	}
}

func TestTheConsoleSaysOnlyWhatIsSo(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	shared := fmt.Sprintf("redis: %s\nblobs: file://%s\n", server.URL(), t.TempDir())
	d := openDesk(t, setup{Config: shared})
	d.See(".steps", d.URL+"/v1/chat/completions")

	// A fork is billed for its own calls alone.
	k := talk{via: d.payer}.say("$ echo Quarterly Report")
	k.say("$ echo first")
	k.say("$ echo second")
	d.open("sessions?search=report+quarterly")
	d.See("tr:nth-child(1)", "$0.025")
	d.See("tr:nth-child(2)", "$0.05")
	d.Type(".search", "absent")
	d.See(".empty", "Nothing matches")
	d.Click("nav a", "Teams")
	d.See("td", "acme")
	d.Eval("history.back()")
	wantContains(t, d.on(".search", "", "e.value"), "absent")

	// An abort of a call that waits does not say that it was done, and a late abort says that it is late.
	waiting := begin(d.payer.With("X-Toolgate-Session", "asks"), "$ touch it")
	d.openSession("asks")
	d.See(".approval", "touch it")
	d.on("button", "Abort", "(window.abort = e.handlers.onclick, e.click())")
	if text := (<-waiting).Text(); strings.Contains(text, "Done so far") {
		t.Errorf("the client reads %q", text)
	}
	d.awaitNone(".abort")
	d.Eval(`abort({currentTarget: document.createElement("button")})`)
	d.See(".toast", "already ended")

	// A decision that no replica takes up is not called made.
	victim := startProxy(t, d.setup)
	begin(victim.As(payerKey), "$ touch never")
	d.open("approvals")
	d.See(".approval", "touch never")
	victim.Kill()
	d.Click(".approval button", "Approve")
	d.See(".toast", "No replica has taken")

	// The menu outlasts a bad address and the store, old figures are called old, and no token passes unchecked.
	d.open("sessions/%")
	d.See("main .notice", "session")
	d.open("keys")
	d.See("td", "payer")
	server.Stop()
	d.See("main .notice", "What is shown is from")
	d.See("nav a", "Spend")
	d.Kill()
	d.Click("button", "Sign out")
	d.Type("#token", "anything\r")
	d.See(".sign-in .notice", "does not answer")
}

func TestTheConsoleShowsMoneyToEachRoleOnAPhone(t *testing.T) {
	t.Parallel()
	d := openDesk(t, setup{})
	long := strings.Repeat("w", 64)
	secret := d.Admin.Post("/admin/keys", object{"name": long, "budgets": []object{{"usd": 0.000001, "per": "total"}}}).Get("key").Str
	d.As(secret).Chat(completion(user("hello"))).Want(http.StatusPaymentRequired)
	for range 10 {
		d.payer.With("X-Toolgate-User", "ann").Ask("hello")
	}
	d.As(unlimitedKey).Chat(with(completion(user("hello")), "model", "mystery")).Want(http.StatusOK)

	d.do(chromedp.EmulateViewport(390, 800))
	const offScreen = `[...document.querySelectorAll("main *, dialog *, nav *")].find(e => e.getBoundingClientRect().right > 391)?.outerHTML`
	for place, text := range map[string]string{
		"overview": "$0.125", "spend?by=calls": "ann", "keys": "Pause", "keys/payer": "ann", "teams": "acme", "prices": "mystery", "memory?key=payer": "Save",
	} {
		d.open(place)
		d.See("main", text)
		wantEqual(t, "what is off the screen in "+place, d.Eval(offScreen), "undefined")
	}
	d.open("keys/" + long)
	d.See(".refusals", "$0.000001 in total")
	d.Click("button", "Change")
	wantEqual(t, "whether an amount has room", d.on(".budget-row input", "", "e.offsetWidth > 90"), "true")
	wantEqual(t, "what is off the screen in the form", d.Eval(offScreen), "undefined")
	d.Click("dialog button", "Cancel")

	// A refresh leaves the focus where it is.
	d.open("spend?by=model")
	d.See("tr", "unpriced")
	d.on("td a", "scripted", "e.focus()")
	d.payer.Ask("hello")
	d.Eval(`dispatchEvent(new Event("refresh"))`)
	d.See("tr", "$0.1375")
	wantEqual(t, "the focus", d.Eval("document.activeElement.innerText"), "scripted")

	// Billing goes from a label down to single calls, and changes money but no key.
	d.Click("button", "Sign out")
	d.Type("#token", "pays\r")
	wantEqual(t, "billing's menu", strings.Join(strings.Fields(d.See("nav", "Spend")), " "), "Overview Spend Keys Teams Prices")
	d.Click(".chip", "Label site")
	for _, row := range []string{"north", "acme", "payer", "ann", "scripted"} {
		d.Click("td a", row)
		d.See(".chip.filter", row)
	}
	d.See("tr:nth-child(10):last-child", "$0.0125")
	d.open("teams")
	d.Click("button", "Credit")
	d.set("dialog [name=amount]", "7")
	d.Type("dialog [name=reason]", "launch day\r")
	d.See(".budget", "of $507.00 in total, with a credit of $7.00")
	d.open("prices")
	d.on("tr", "mystery", `e.querySelector("button").click()`)
	d.set("dialog [name=input_usd_per_mtok]", "3")
	d.Type("dialog [name=output_usd_per_mtok]", "9\r")
	d.See("tr", "$9.00")
	d.open("keys")
	d.See("td", "payer")
	wantEqual(t, "billing's buttons for keys", d.Eval(`document.querySelectorAll("main button").length`), "0")

	d.Click("button", "Sign out")
	d.Type("#token", "looks\r")
	d.See("nav", "Sessions")
	d.open("keys/payer")
	d.See("td", "ann")
	wantEqual(t, "a viewer's buttons", d.Eval(`document.querySelectorAll("main button, aside .pause").length`), "0")
}
