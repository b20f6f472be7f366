package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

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

const escape = "\x1b"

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

// A console is a proxy, and a browser that is signed in to it.
type console struct {
	browser
	*proxy
	payer client
}

func openConsole(t *testing.T, s setup) console {
	s.Upstream, s.Config = startModel(t, consoleModel).URL, consoleConfig+s.Config
	c := console{browser: startBrowser(t), proxy: startProxy(t, s)}
	c.payer = c.As(payerKey)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page reads: %s", strings.Join(strings.Fields(c.Eval("document.body.innerText")), " "))
		}
	})
	c.Visit(c.Admin.URL)
	c.Type("#token", adminToken+"\r")
	c.See("h1", "Overview")
	return c
}

// open returns once the page before is gone.
func (c console) open(place string) {
	c.t.Helper()
	c.Eval(fmt.Sprintf(`(window.opened = location.hash == %q, addEventListener("hashchange", () => window.opened = true), location.hash = %[1]q)`, "#/"+place))
	c.Await("opened")
}

// openSession shows the timeline of the session of that name, once there is one.
func (c console) openSession(name string) {
	c.open("sessions?search=" + name)
	c.Click("td a", "")
}

// confirm presses the button of that name on the page, and then the one in its dialog.
func (c console) confirm(button, confirm string) {
	c.t.Helper()
	c.Click("button", button)
	c.Click("dialog button", confirm)
}

// refused presses a dialog's button, and cancels once it has shown that problem.
func (c console) refused(button, problem string) {
	c.t.Helper()
	c.Click("dialog button", button)
	c.See("dialog .notice", problem)
	c.Click("dialog button", "Cancel")
	c.SeeNone("dialog")
}

// changes lists the admin actions in the audit trail, but for those that only read.
func (c console) changes() string {
	actions := strings.Fields(trailOf(c.proxy, "admin_action", "action"))
	return strings.Join(slices.DeleteFunc(actions, func(action string) bool { return strings.HasPrefix(action, "read_") }), " ")
}

// begin sends a prompt, and returns a channel for its answer.
func begin(via client, prompt string) <-chan response {
	answer := make(chan response, 1)
	go func() {
		resp, _ := via.Try(via.t.Context(), http.MethodPost, chatPath, completion(user(prompt)))
		answer <- resp
	}()
	return answer
}

func TestTheConsoleDoesOnlyWhatWasAsked(t *testing.T) {
	t.Parallel()
	c := openConsole(t, setup{})
	fields := func(path string) string { return c.Admin.Get("/admin/keys/app").Get("fields." + path).Raw }
	patch := func(change object) { c.Admin.Do(http.MethodPatch, "/admin/keys/app", change).Want(http.StatusOK) }
	c.Admin.Post("/admin/keys", object{"name": "app"}).Want(http.StatusCreated)

	// A budget is added to those that the key inherits, and what someone else changed meanwhile stays.
	c.open("keys/app")
	c.Click("button", "Change")
	c.Click("dialog button", "Add a budget")
	patch(object{"profile": "chat"})
	c.Click("dialog button", "Save")
	c.SeeNone("dialog")
	wantEqual(t, "the key's fields", fields("[profile,budgets]"), `["chat",[{"per":"total","tokens":900000},{"per":"day","usd":10}]]`)

	// A change to the same field is a conflict.
	c.Click("button", "Change")
	c.Fill("dialog [name=expires]", "2099-01-01")
	patch(object{"expires_at": "2098-01-01"})
	c.refused("Save", "Someone else has changed the expiry")
	wantEqual(t, "the expiry", fields("expires_at"), `"2098-01-01"`)

	// An allowance that came meanwhile is not replaced, and leaving the page cancels its form.
	c.Click("button", "Add an allowance")
	c.Fill("dialog [name=user]", "ann")
	patch(object{"users": []object{{"name": "ann", "budgets": []object{}}}})
	c.refused("Save", "has an allowance already")
	c.Click("button", "Revoke")
	c.See("dialog", "Revoke app?")
	c.open("keys?search=app")
	c.SeeNone("dialog")

	// A rotation that is under way has no Cancel, and its secret is shown whatever happens to the dialog.
	c.Click("button", "Rotate")
	c.Signal(syscall.SIGSTOP)
	c.Click("dialog button", "Rotate")
	c.See("dialog", "can no longer be cancelled")
	wantEqual(t, "the buttons that work", c.Eval(`document.querySelectorAll("dialog button:enabled").length`), "0")
	c.Eval(`document.querySelector("dialog").close()`)
	c.Signal(syscall.SIGCONT)
	secret := c.See(".secret", "tg-")
	c.on("dialog button", "Done", `e.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
	c.Press(escape + escape)
	c.open("keys/app")
	c.See("h1", "app")
	wantEqual(t, "the secret after a second click, Escape and a change of page", c.See(".secret", "tg-"), secret)
	c.Click("dialog button", "Done")

	// A double click pauses once, and a new key of the same name is warned of.
	c.on("main button", "Pause", "(e.click(), e.click(), setTimeout(() => e.click(), 200))")
	c.See("main button", "Resume")
	wantEqual(t, "what is paused", c.Admin.Get("/admin/status").Get("paused.keys").Raw, `["app"]`)
	c.confirm("Revoke", "Revoke")
	c.Click("button", "New key")
	c.Type("dialog [name=name]", "app\r")
	c.See("dialog .notice", "would take over its pause")
	c.Fill("dialog [name=name]", "no spaces")
	c.refused("Create key", `The name is "no spaces"`)

	// A price's form keeps what it does not show, and does not overwrite someone else's.
	price := func(output int) {
		c.Admin.Do(http.MethodPut, "/admin/models/mine", object{"input_usd_per_mtok": 1, "output_usd_per_mtok": output, "context_tokens": 4096}).Want(http.StatusOK)
	}
	price(2)
	c.open("prices?search=mine")
	c.Click("td button", "Set price")
	price(3)
	c.refused("Save", "Someone else has changed the price")
	c.See("td", "$3.00")
	c.Click("td button", "Set price")
	c.Fill("dialog [name=input_usd_per_mtok]", "5")
	c.Click("dialog button", "Save")
	c.See(".toast", "$5.00 in and $3.00 out")
	wantEqual(t, "the model's size", c.Admin.Get("/admin/models/mine").Get("data.0.context_tokens").Int(), 4096)

	// A click that was aimed at one call does not decide on the one that moves into its place.
	first := begin(c.payer.With("X-Toolgate-Session", "one"), "$ touch one")
	c.open("approvals")
	c.See(".approval", "touch one")
	second := begin(c.payer.With("X-Toolgate-Session", "two"), "$ touch two")
	c.See(".approval", "touch two")
	live := c.Admin.Get("/admin/sessions?live=true&limit=1")
	older := c.Admin.Get("/admin/sessions?live=true&limit=1&after=" + live.Get("next").Str)
	wantEqual(t, "the pages of live sessions", live.Get("data.#.id").Raw+older.Get("data.#.id").Raw, `["two"]["one"]`)
	c.on(".approval:first-child .deny", "", `(new MutationObserver((_, seen) => {
		if (document.body.innerText.includes("touch one")) return
		document.querySelector(".approval .deny").click(), seen.disconnect()
	}).observe(document.querySelector("main"), {childList: true, subtree: true}), e.click())`)
	wantEqual(t, "the first call", (<-first).Get("toolgate.tool_calls.0.outcome").Str, "denied")
	c.SeeNone(".approval + .approval")
	c.Click(".approval button", "Approve")
	wantEqual(t, "the second call", (<-second).Get("toolgate.tool_calls.0.outcome").Str, "ok")

	// Notes that came since are not erased, and the editor follows the fields.
	notes := "/admin/memory/payer?user=ann"
	c.Admin.Do(http.MethodPut, notes, "tea").Want(http.StatusOK)
	c.open("memory?key=payer")
	c.Click(".owners a", "ann")
	c.See(".card", "Notes on ann")
	c.Admin.Do(http.MethodPut, notes, "tea, and plums").Want(http.StatusOK)
	c.Click("button", "Save")
	c.See(".conflict", "tea, and plums")
	c.Click("button", "Open")
	c.Await(`document.querySelector("textarea").value == "tea, and plums"`)
	c.Fill("[name=user]", "bob")
	wantEqual(t, "whether Save shows", c.Eval(`document.querySelector(".save").checkVisibility()`), "false")
	c.Click("button", "Open")
	c.See(".card", "Notes on bob")
	c.Click("button", "Save")
	c.See(".toast", "nothing was deleted")
	wantEqual(t, "ann's notes", c.Admin.Get(notes).Body, "tea, and plums")
	c.Click(".owners a", "ann")
	c.See(".card", "Notes on ann")
	c.confirm("Delete", "Delete")
	c.See(".owners", "has no notes")

	// The test's own changes are among these. No Cancel and no second click has added any.
	wantEqual(t, "what was changed", c.changes(), "create_key update_key update_key update_key update_key rotate_key pause revoke_key "+
		"set_price set_price set_price deny approve write_memory write_memory write_memory")
}

func TestTheConsoleFollowsASession(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"native", "docker"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			if backend == "docker" {
				sandboxenv.Engine(t)
			}
			c := openConsole(t, setup{Backend: backend, Env: []string{"DOCKER_HOST=" + os.Getenv("DOCKER_HOST")}})
			site := c.payer.With("X-Toolgate-Session", "site")
			file := func(name string) int { return site.Get("/v1/sessions/site/files/" + name).Status }

			// A tool turn, two plain turns and a tool turn are six calls.
			site.Do(http.MethodPut, "/v1/sessions/site/files/sent", "uploaded").Want(http.StatusOK)
			site.Ask("$ cat sent")
			site.Ask("hello")
			site.Ask("thanks")
			site.Ask("$ head -c 9 /dev/zero > zeros; echo R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs= | base64 -d > dot.gif")
			c.openSession("site")
			wantContains(t, strings.Join(strings.Fields(c.See(".side dl", "$0.075")), " "), "Cost $0.075 – of rounds $0.025 – of answers $0.05")
			c.See("li.workspace", "Upload")
			wantEqual(t, "the changes of the round that only read", c.on("li.round", "Round 1", `e.querySelector(".changes")`), "null")
			c.Click("li.workspace summary", "1 path changed")
			wantEqual(t, "the download", c.Download("li.workspace button", "Download"), "uploaded")
			c.See(".checkpoints", "After round 2")
			c.Click(".round summary", "2 paths changed")
			c.See(".why", "binary")
			c.Await(`document.querySelector("img.picture").naturalWidth == 1`)

			// A live run shows its prompt and its command. A rollback waits for it, and Cancel ends that.
			running := begin(site, "$ sleep 600")
			c.See(".running", "sleep 600")
			c.See(".user .speech", "$ sleep 600")
			c.Click(".checkpoints button", "Roll back")
			c.See("dialog .files", "zeros")
			c.Click("dialog button", "Roll back")
			c.See("dialog", "Waiting for the running request")
			c.Click("dialog button", "Cancel")
			c.Click("button", "Abort")
			wantEqual(t, "why it stopped", (<-running).Get("toolgate.stopped").Str, "aborted")
			c.See(".toast", "Aborted.")
			c.See(".side .badge", "aborted")
			wantEqual(t, "the file after Cancel", file("zeros"), http.StatusOK)
			wantEqual(t, "whether the diff is still open", c.Eval(`document.querySelector(".round details").open`), "true")

			// A rollback is in the timeline, and can be undone there.
			c.Click(".checkpoints button", "Roll back")
			c.Click("dialog button", "Roll back")
			c.See("li.workspace", "Rolled back")
			wantEqual(t, "the file after the rollback", file("zeros"), http.StatusNotFound)
			c.Click("li.workspace button", "Undo")
			c.Click("dialog button", "Roll back")
			testenv.Eventually(t, "the file to be back", func() bool { return file("zeros") == http.StatusOK })

			// A request that only waits for the model is live too, and can be aborted.
			running = begin(site, "wait, please")
			c.See(".timeline", "Waiting for the model")
			c.open("sessions?live=true")
			c.Click("td a", "cat sent")
			c.Click("button", "Abort")
			wantEqual(t, "why it stopped", (<-running).Get("toolgate.stopped").Str, "aborted")
			c.SeeNone(".abort")

			// The pause switch stops a running command, and refuses what comes next.
			running = begin(site, "$ sleep 601")
			c.See(".running", "sleep 601")
			c.confirm("Pause everything", "Pause everything")
			wantEqual(t, "why it stopped", (<-running).Get("toolgate.stopped").Str, "aborted")
			site.Chat(completion(user("hello"))).WantError(http.StatusServiceUnavailable, "paused")
			c.Click("aside button", "Resume")
			c.See("aside button", "Pause everything")

			site.Chat(completion(user("$ echo doomed"))).Want(http.StatusFailedDependency)
			c.See(".failure", "The model is on strike.")
			wantEqual(t, "what was changed", c.changes(), "abort rollback rollback abort pause resume")
		})
	}
}

func TestTheConsoleSaysOnlyWhatIsSo(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	shared := fmt.Sprintf("redis: %s\nblobs: file://%s\n", server.URL(), t.TempDir())
	c := openConsole(t, setup{Config: shared})
	c.See(".steps", c.URL+"/v1/chat/completions")

	// A fork is billed for its own calls alone.
	k := talk{via: c.payer}.say("$ echo Quarterly Report")
	k.say("$ echo first")
	k.say("$ echo second")
	c.open("sessions?search=report+quarterly")
	c.See("tr:nth-child(1)", "$0.025")
	c.See("tr:nth-child(2)", "$0.05")
	c.Type(".search", "absent")
	c.See(".empty", "Nothing matches")
	c.open("keys?search=nobody")
	c.See(".empty", "Nothing matches “nobody”")
	c.Eval("history.back()")
	c.Await(`document.querySelector(".search").value.includes("absent")`)

	// A list that is cut short says so, and so does a diff that spans checkpoints which are gone.
	big := c.payer.With("X-Toolgate-Session", "big")
	big.Ask("$ seq 502 | split -l 1 -a 3")
	for i := range 52 {
		big.Do(http.MethodPut, "/v1/sessions/big/files/count", fmt.Sprint(i)).Want(http.StatusOK)
	}
	c.openSession("big")
	c.See("li.workspace summary", "this shows all changes since c1")
	c.Click("li.round summary", "502 paths changed")
	c.See("li.round .notice", "2 more paths changed")

	// A rollback says what it cannot undo.
	big.Ask("$ mkfifo pipe; echo more > count")
	c.See(".checkpoints", "After round 2")
	c.confirm("Roll back", "Roll back")
	c.See("dialog", "cannot be brought back: pipe")
	c.Click("dialog button", "Close")

	// An abort of a call that waits does not say that it was done, and a late abort says that it is late.
	waiting := begin(c.payer.With("X-Toolgate-Session", "asks"), "$ touch it")
	c.openSession("asks")
	c.See(".approval", "touch it")
	c.on("button", "Abort", "(window.abort = e.handlers.onclick, e.click())")
	if text := (<-waiting).Text(); strings.Contains(text, "Done so far") {
		t.Errorf("the client reads %q", text)
	}
	c.SeeNone(".abort")
	c.Eval(`abort({currentTarget: document.createElement("button")})`)
	c.See(".toast", "already ended")

	// A decision that no replica takes up is not called made.
	victim := startProxy(t, c.setup)
	begin(victim.As(payerKey), "$ touch never")
	c.open("approvals")
	c.See(".approval", "touch never")
	victim.Kill()
	c.Click(".approval button", "Approve")
	c.See(".toast", "No replica has taken")

	// The menu outlasts a bad address and the store, old figures are called old also while the proxy hangs, and no token passes unchecked.
	c.open("sessions/%")
	c.See("main .notice", "session")
	c.open("approvals")
	c.See(".empty", "Nothing is waiting")
	server.Stop()
	c.See("main .notice", "What is shown is from")
	c.See("nav a", "Spend")
	c.Signal(syscall.SIGSTOP)
	c.See("main .notice", "slow to answer. What is shown is from")
	c.Kill()
	c.Click("button", "Sign out")
	c.Type("#token", "anything\r")
	c.See(".sign-in .notice", "does not answer")
}

func TestTheConsoleShowsMoneyToEachRoleOnAPhone(t *testing.T) {
	t.Parallel()
	c := openConsole(t, setup{})
	long := strings.Repeat("w", 64)
	secret := c.Admin.Post("/admin/keys", object{"name": long, "budgets": []object{{"usd": 0.000001, "per": "total"}}}).Get("key").Str
	c.As(secret).Chat(completion(user("hello"))).Want(http.StatusPaymentRequired)
	for range 10 {
		c.payer.With("X-Toolgate-User", "ann").Ask("hello")
	}
	c.As(unlimitedKey).Chat(with(completion(user("hello")), "model", "mystery")).Want(http.StatusOK)

	c.do(chromedp.EmulateViewport(390, 800))
	c.open("spend")
	c.See(".tile", "$0.125")
	begin(c.As(unlimitedKey).With("X-Toolgate-Session", "asks"), "$ touch "+long)
	const offScreen = `[...document.querySelectorAll("main *, dialog *, nav *")].find(e => e.getBoundingClientRect().right > 391)?.outerHTML`
	pages := map[string]string{
		"overview": "Spend by model", "spend?by=calls": "ann", "keys": long, "keys/payer": "ann", "teams": "acme", "prices": "mystery",
		"memory?key=payer": "Project notes", "sessions": "asks", "sessions/asks": "Waiting for an admin", "approvals": "touch",
	}
	for place, text := range pages {
		c.open(place)
		c.See("main", text)
		wantEqual(t, "what is off the screen in "+place, c.Eval(offScreen), "undefined")
	}
	c.open("keys/" + long)
	c.See(".refusals", "$0.000001 in total")
	c.Click("button", "Change")
	wantEqual(t, "whether an amount has room", c.on(".budget-row input", "", "e.offsetWidth > 90"), "true")
	wantEqual(t, "what is off the screen in the form", c.Eval(offScreen), "undefined")
	c.Fill(".budget-row input", "0")
	c.refused("Save", "An amount of dollars must be above zero")

	// A refresh leaves the focus and the scroll position where they are, and so does Back.
	c.open("spend?by=model")
	c.See("tr", "unpriced")
	c.on("td a", "scripted", "e.focus()")
	c.Eval("scrollTo(0, 100)")
	c.payer.Ask("hello")
	c.Eval(`dispatchEvent(new Event("refresh"))`)
	c.See("tr", "$0.15")
	wantEqual(t, "the focus", c.Eval("document.activeElement.innerText"), "scripted")
	c.Await("scrollY == 100 && history.state?.top == 100")
	c.Press("\r")
	c.See(".chip.filter", "scripted")
	c.Eval("history.back()")
	c.See("tr", "unpriced")
	c.Await("scrollY == 100")

	// Any period can be chosen, and what is shown is what is exported.
	wantContains(t, c.Download("button", "Export CSV"), ",scripted,12,18000,6000,2400,0.15,")
	lastWeek := time.Now().UTC().AddDate(0, 0, -7).Format(time.DateOnly)
	c.Fill("#to", lastWeek)
	c.Click("button", "Show")
	c.See(".empty", "None in this period")

	// The keyboard alone makes a team, and gets its place back from a form. An old team's spend is warned of.
	c.Admin.Post("/admin/teams", object{"name": "web"}).Want(http.StatusCreated)
	c.As(c.Admin.Post("/admin/keys", object{"name": "old", "team": "web"}).Get("key").Str).Ask("hello")
	c.Admin.Do(http.MethodDelete, "/admin/keys/old", nil).Want(http.StatusOK)
	c.Admin.Do(http.MethodDelete, "/admin/teams/web", nil).Want(http.StatusOK)
	c.TabTo("Teams")
	c.Press("\r")
	c.TabTo("New team")
	c.Press("\r")
	c.Await(`document.activeElement.name == "name"`)
	c.Press(escape)
	c.Await(`document.activeElement.innerText == "New team"`)
	c.Press(" ")
	c.Await(`document.activeElement.name == "name"`)
	c.Press("web\r")
	c.See("dialog .notice", "would take over its spend")
	c.See("dialog button", "Create team")
	c.Press("\r")
	c.See("td", "web")

	// Billing goes from a label down to single calls, and changes money but no key.
	c.Click("button", "Sign out")
	c.Type("#token", "pays\r")
	wantEqual(t, "billing's menu", strings.Join(strings.Fields(c.See("nav", "Spend")), " "), "Overview Spend Keys Teams Prices")
	c.open("spend")
	c.Click(".chip", "Label site")
	for _, row := range []string{"north", "acme", "payer", "ann", "scripted"} {
		c.Click("td a", row)
		c.See(".chip.filter", row)
	}
	c.See("tr:nth-child(10):last-child", "$0.0125")
	c.open("teams")
	c.Click("button", "Credit")
	c.Fill("dialog [name=amount]", "7")
	c.Type("dialog [name=reason]", "launch day\r")
	wantContains(t, c.See(".budget", "of $507.00 in total"), "with a credit of $7.00")
	c.open("prices")
	c.on("tr", "mystery", `e.querySelector("button").click()`)
	c.Fill("dialog [name=input_usd_per_mtok]", "3")
	c.Type("dialog [name=output_usd_per_mtok]", "9\r")
	c.See("tr", "$9.00")
	c.open("keys")
	c.See("td", "payer")
	wantEqual(t, "billing's buttons for keys", c.Eval(`document.querySelectorAll("main button").length`), "0")
	c.open("sessions")
	c.See(".empty", "your role may not see it")

	c.Click("button", "Sign out")
	c.Type("#token", "looks\r")
	c.See("nav", "Sessions")
	for place, text := range pages {
		c.open(place)
		c.See("main", text)
		wantEqual(t, "a viewer's button in "+place, c.Eval(`document.querySelector("main button[type=button]:not(.export), aside .pause")?.innerText`), "undefined")
	}
}
