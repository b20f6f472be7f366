package e2e

import (
	"net/http"
	"testing"

	"toolgate/internal/scripted"
)

func TestAnOperatorWorksInTheConsole(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	const markup = `<script>window.ran = 1</script><img src=x onerror="window.ran = 1">`
	m := startModel(t, scripted.Steps(
		scripted.Do(scripted.Tool("write_file", scripted.Args{"path": "page.html", "content": markup})),
		scripted.Do(scripted.Bash("cat page.html; echo spoiled > page.html # \u202e")),
		scripted.Say("Done. "+markup),
	))
	p := startProxy(t, setup{Upstream: m.URL, Config: `
models: [{name: scripted, input_usd_per_mtok: 1, output_usd_per_mtok: 1}]
profiles: {default: {policy: {approver: operator, confirm_tools: [run_bash]}}}`})

	b.Visit(p.Admin.URL)
	b.Type("#token", "wrong\r")
	b.See(".notice", "not the admin token")
	b.Type("#token", adminToken+"\r")

	// A new key works at once, and closes the open proxy.
	b.Click("nav a", "Keys")
	b.Click("button", "New key")
	b.See("dialog", "This proxy is open")
	b.Click("dialog button", "Add a budget")
	b.Type("dialog [name=name]", "team\r")
	team := p.As(b.See(".secret", "tg-")).With("X-Toolgate-Session", "site")
	b.Click("dialog button", "Done")
	b.See(".budget", "of $10.00 per day")
	p.Get("/v1/models").WantError(http.StatusUnauthorized, "invalid_api_key")

	// A call waits, shown with its hidden characters, until it is approved.
	answers := begin(team, markup)
	b.Click("nav a", "Approvals")
	b.See(".approval", "echo spoiled > page.html # U+202E")
	b.Click(".approval button", "Approve")
	wantContains(t, (<-answers).Want(http.StatusOK).Text(), "Done.")
	wantEqual(t, "the file", team.Get("/v1/sessions/site/files/page.html").Body, "spoiled\n")

	// Markup from the user, the model and the tool is text everywhere.
	b.Click("nav a", "Sessions")
	b.Click("td a", "<script>")
	b.Click("summary", "changed")
	for _, place := range []string{".user .speech", ".result", ".answer .speech", ".diff .added"} {
		b.See(place, markup)
	}
	wantEqual(t, "what ran or was made", b.Eval(`window.ran ?? document.querySelector("main script, main img")`), "null")
	wantEqual(t, "setting markup", b.Eval(`(() => { try { document.body.innerHTML = "x" } catch (e) { return e.name } })()`), "TypeError")

	b.Click(".checkpoints button", "Roll back")
	b.Click("dialog button", "Roll back")
	b.See(".checkpoints", "After a rollback")
	wantEqual(t, "the file", team.Get("/v1/sessions/site/files/page.html").Body, markup)

	b.Click("nav a", "Memory")
	b.Type("[name=key]", "team\r")
	b.Type("textarea", "Prefers tabs.")
	b.Click("button", "Save")
	b.See(".toast", "Saved")
	wantContains(t, p.Admin.Get("/admin/memory/team").Body, "Prefers tabs.")

	b.Click("nav a", "Overview")
	b.See(".rank", "team")
	b.Click("aside button", "Pause everything")
	b.Click("dialog button", "Pause everything")
	b.See("aside", "Everything is paused")
	team.Chat(completion(user("hello"))).WantError(http.StatusServiceUnavailable, "paused")
}
