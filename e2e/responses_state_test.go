package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"toolgate/internal/scripted"
)

func following(parent response, input any) object {
	return with(asking(input), "previous_response_id", parent.ID())
}

func TestABranchHasTheFilesOfItsParent(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	ann := startProxy(t, setup{Upstream: m.URL, Config: annAndBob}).As(annKey)
	root := ann.Respond(with(asking("$ echo root > f"), "instructions", "Only for the first."))
	chat := ann.Respond(following(root, "No tools here."))
	left := ann.Respond(following(chat, "$ echo left >> f"))
	wantContains(t, ann.Respond(following(chat, "$ echo right >> f; paste -s f")).Said(), "root\tright\n")
	last := ann.Respond(following(left, "$ paste -s f"))
	wantContains(t, last.Said(), "root\tleft\n")
	wantEqual(t, "the results that the model has", len(m.LastRequest().Results()), 3)
	wantEqual(t, "the first instructions", strings.Contains(string(m.LastRequest().Body), "Only for"), false)

	path := responsesPath + "/" + last.ID()
	wantEqual(t, "the stored response", ann.Get(path).Body, last.Body)
	page := ann.Get(path + "/input_items?order=asc&limit=2")
	wantEqual(t, "the first items", page.Get("[data.#.role,has_more]").Raw, `[["user","assistant"],true]`)
	wantEqual(t, "the next", ann.Get(path+"/input_items?order=asc&after="+page.Get("last_id").Str).Get("[data.#,data.0.content.0.text]").Raw, `[5,"No tools here."]`)

	ann.Do(http.MethodDelete, responsesPath+"/"+chat.ID(), nil).Want(http.StatusOK)
	ann.Get(responsesPath+"/"+chat.ID()).WantError(http.StatusNotFound, "response_not_found")
	ann.Respond(following(last, "Still here."))
	wantEqual(t, "the deleted words", strings.Contains(string(m.LastRequest().Body), "No tools here."), false)
	unstored := ann.Respond(with(asking("Forget this."), "store", false))
	ann.Post(responsesPath, following(unstored, "And?")).WantError(http.StatusBadRequest, "previous_response_not_found")
}

func TestAConversationIsASession(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	ann := startProxy(t, setup{Upstream: m.URL, Config: annAndBob}).As(annKey)
	id := ann.Post("/v1/conversations", object{"items": []any{user("My name is Ann.")}}).Want(http.StatusOK).ID()
	path, in := "/v1/conversations/"+id, func(prompt string) object { return with(asking(prompt), "conversation", id) }

	once := ann.With("Idempotency-Key", "one")
	wantEqual(t, "the id of a repeat", once.Respond(in("$ echo kept >> f")).ID(), once.Respond(in("$ echo kept >> f")).ID())
	wantContains(t, ann.Respond(in("$ wc -l < f")).Said(), "\n1\n")
	wantEqual(t, "the session's file", ann.Get("/v1/sessions/"+id+"/files/f").Body, "kept\n")
	items := ann.Get(path + "/items?order=asc")
	wantEqual(t, "the items", items.Get("data.#.role").Raw, `["user","user","assistant","user","assistant"]`)

	first := path + "/items/" + items.Get("first_id").Str
	wantEqual(t, "one item", ann.Get(first).Get("content.0.text").Str, "My name is Ann.")
	ann.Do(http.MethodDelete, first, nil).Want(http.StatusOK)
	ann.Post(path+"/items", object{"items": []any{user("Call me Anna.")}}).Want(http.StatusOK)
	ann.Post(path+"/items", object{"items": []any{object{"role": "robot"}}}).Want(http.StatusBadRequest)
	ann.Respond(in("Who am I?"))
	sent := string(m.LastRequest().Body)
	wantEqual(t, "the names sent", fmt.Sprint(strings.Contains(sent, "Ann."), strings.Contains(sent, "Anna.")), "false true")

	wantEqual(t, "the metadata", ann.Post(path, object{"metadata": object{"topic": "names"}}).Get("metadata.topic").Str, "names")
	ann.Do(http.MethodDelete, path, nil).Want(http.StatusOK)
	ann.Get("/v1/sessions/"+id).WantError(http.StatusNotFound, "session_not_found")
	ann.Post(responsesPath, in("Hello?")).WantError(http.StatusNotFound, "conversation_not_found")
}

func withFileID(kind, id string) []any {
	return []any{user([]any{object{"type": kind, "file_id": id}, object{"type": "input_text", "text": "$ wc -c uploads/*"}})}
}

func TestNoIDReachesAnotherKeysData(t *testing.T) {
	t.Parallel()
	m := startResponsesModel(t, scripted.Shell)
	p := startProxy(t, setup{Config: fmt.Sprintf("upstreams: [{name: m, base_url: %s, api: responses}]\n", m.URL) + annAndBob})
	ann, bob := p.As(annKey), p.As(bobKey)
	shell := func(environment object) object {
		return with(asking("$ touch f"), "tools", []any{object{"type": "shell", "environment": environment}})
	}
	answer := ann.Respond(shell(object{"type": "container_auto"}))
	file, conversation := ann.Upload("/v1/files", "a.txt", []byte("secret")).ID(), ann.Post("/v1/conversations", nil).ID()
	automatic, created := answer.Get("output.0.environment.container_id").Str, ann.Post("/v1/containers", object{"name": "n"}).ID()
	calls := len(m.Requests())

	for _, path := range []string{responsesPath + "/" + answer.ID(), "/v1/files/" + file, "/v1/conversations/" + conversation, "/v1/containers/" + automatic, "/v1/containers/" + created} {
		bob.Get(path).Want(http.StatusNotFound)
		bob.Do(http.MethodDelete, path, nil).Want(http.StatusNotFound)
		ann.Get(path).Want(http.StatusOK)
	}
	for _, list := range []string{"/v1/files", "/v1/containers"} {
		wantEqual(t, list, bob.Get(list).Get("data.#").Int(), 0)
	}
	for code, bodies := range map[string][]object{
		"previous_response_not_found": {following(answer, "hi"), with(asking("hi"), "previous_response_id", "resp_0123")},
		"conversation_not_found":      {with(asking("hi"), "conversation", conversation)},
		"item_not_found":              {asking([]any{object{"id": answer.Get("output.0.id").Str}}), asking([]any{object{"id": answer.Get("output.2.id").Str}})},
		"file_not_found":              {asking(withFileID("input_file", file)), asking(withFileID("input_image", "file-0123")), shell(object{"type": "container_auto", "file_ids": []any{file}})},
		"container_not_found":         {shell(object{"type": "container_reference", "container_id": automatic}), shell(object{"type": "container_reference", "container_id": created})},
	} {
		for _, body := range bodies {
			wantEqual(t, "the error", bob.Post(responsesPath, body).Get("error.code").Str, code)
		}
	}
	inResult := asking([]any{user("hi"), object{"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
		object{"type": "function_call_output", "call_id": "a", "output": []any{object{"type": "input_file", "file_id": "file-0123"}}}})
	for _, route := range []string{"", "/input_tokens", "/compact"} {
		bob.Post(responsesPath+route, inResult).WantError(http.StatusNotFound, "file_not_found")
	}
	bob.Chat(completion(user([]any{object{"type": "file", "file": object{"file_id": file}}}))).WantError(http.StatusNotFound, "file_not_found")
	wantEqual(t, "upstream calls", len(m.Requests()), calls)

	// Reasoning with only an id would be looked up at the vendor, and the scripted one refuses that.
	bob.Respond(asking([]any{user("hi"), object{"type": "reasoning", "id": "rs_0123", "summary": []any{}}, assistant("Hello."), user("And?")}))
}

func TestAFilesIDIsGoodOnEveryRoute(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Shell)
	p := startProxy(t, setup{Upstream: m.URL, Config: "max_request_size: 1MiB\n" + annAndBob})
	ann, large := p.As(annKey), bytes.Repeat([]byte("0123456789"), 1<<20)
	id := ann.Upload("/v1/files", "../big data.csv", large, "purpose", "assistants", "expires_after[seconds]", "3600").Want(http.StatusOK).ID()
	file := ann.Get("/v1/files/" + id)
	wantEqual(t, "the lifetime", file.Get("expires_at").Int()-file.Get("created_at").Int(), 3600)
	wantEqual(t, "the content", ann.Get("/v1/files/"+id+"/content").Body == string(large), true)
	wantEqual(t, "Anthropic's form", ann.With("Anthropic-Version", "2023-06-01").Get("/v1/files").Get("data.0.size_bytes").Int(), 10<<20)

	const counted = "10485760 uploads/big_data.csv"
	part := object{"type": "file", "file": object{"file_id": id}}
	prompt := user("$ wc -c uploads/*")
	wantContains(t, ann.Chat(completion(user([]any{part}), prompt)).Text(), counted)
	answer := ann.Respond(asking(append(withFileID("input_file", id), prompt)))
	wantContains(t, answer.Said(), counted)

	picture, note := ann.Upload("/v1/files", "a.png", []byte("PNG")).ID(), ann.Upload("/v1/files", "a.txt", []byte("A note.")).ID()
	ann.Respond(with(asking(append(withFileID("input_image", picture), withFileID("input_file", note)...)), "model", "scripted+notools"))
	wantContains(t, string(m.LastRequest().Body), `"url":"data:image/png;base64,UE5H"`, "A note.")

	ann.Do(http.MethodDelete, "/v1/files/"+id, nil).Want(http.StatusOK)
	wantContains(t, ann.Respond(following(answer, []any{prompt})).Said(), counted)

	ann.Upload("/v1/files", "a.txt", nil, "purpose", "mischief").WantError(http.StatusBadRequest, "invalid_request")
	ann.With("Content-Type", "multipart/form-data; boundary=b").Post("/v1/files", "--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\ncut").
		WantError(http.StatusBadRequest, "invalid_request")
	wantEqual(t, "the files that are kept", ann.Get("/v1/files").Get("data.#.filename").Raw, `["a.txt","a.png"]`)
}

func TestAContainerKeepsTwoFilesOfOneName(t *testing.T) {
	t.Parallel()
	ann := startProxy(t, setup{Upstream: startModel(t, scripted.Shell).URL, Config: annAndBob}).As(annKey)
	path := "/v1/containers/" + ann.Post("/v1/containers", object{"name": "n"}).ID() + "/files"
	first, second := ann.Upload(path, "a.csv", []byte("one")).ID(), ann.Upload(path, "a.csv", []byte("two")).ID()
	wantEqual(t, "the contents", ann.Get(path+"/"+first+"/content").Body+ann.Get(path+"/"+second+"/content").Body, "onetwo")
}

func TestWhatIsRecalledByIDCountsAsInFlight(t *testing.T) {
	t.Parallel()
	m := startModel(t, scripted.Steps(scripted.Say("Yes.")))
	ann := startProxy(t, setup{Upstream: m.URL, Config: "max_request_size: 1MiB\nmax_bytes_in_flight: 1MiB\n" + keysFor("ann")}).As(keyFor("ann"))
	half := strings.Repeat("x", 520<<10) // two of these do not fit
	earlier := ann.Respond(asking(half))
	conversation := ann.Post("/v1/conversations", object{"items": []any{user(half)}}).ID()
	picture := ann.Upload("/v1/files", "a.png", []byte(half)).ID()

	for _, body := range []object{
		following(earlier, "And?"),
		with(asking("And?"), "conversation", conversation),
		asking([]any{object{"type": "item_reference", "id": earlier.Get("output.0.id").Str}}),
		asking(withFileID("input_image", picture)),
	} {
		wantContains(t, ann.Post(responsesPath, with(body, "instructions", half)).WantError(http.StatusServiceUnavailable, "overloaded").Body, "max_bytes_in_flight")
	}
	ann.Respond(with(asking("And?"), "conversation", conversation))
}

func TestWhatWasForwardedKeepsWorking(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var asked []string
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/chat/completions") || strings.HasSuffix(r.URL.Path, "/models") {
			scripted.Script(scripted.Shell).ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		mu.Lock()
		defer mu.Unlock()
		asked = append(asked, r.Method+" "+r.URL.Path)
		_, _ = io.WriteString(w, `{"id":"file-theirs","data":[{"id":"file-older"}]}`)
	}))
	t.Cleanup(vendor.Close)
	wantAsked := func(want string) {
		t.Helper()
		mu.Lock()
		defer mu.Unlock()
		wantContains(t, strings.Join(asked, "\n"), want)
		asked = nil
	}

	open := startProxy(t, setup{Upstream: vendor.URL + "/v1"})
	wantEqual(t, "the file's id", open.Upload("/v1/files", "a.txt", []byte("12345"), "purpose", "batch").ID(), "file-theirs")
	wantAsked("POST /v1/files")
	wantContains(t, open.Respond(asking(append(withFileID("input_file", "file-theirs"), user("$ cat uploads/a.txt")))).Said(), "12345")
	wantContains(t, open.Get("/v1/files").Body, "file-older")
	open.Do(http.MethodDelete, "/v1/files/file-theirs", nil).Want(http.StatusOK)
	wantAsked("DELETE /v1/files/file-theirs")
	for _, path := range []string{"/v1/files/file-older/content", "/v1/files/file-tg3Kx9QmB2vLp7RwYc5Zn8", "/v1/responses/resp_0123", "/v1/containers/cntr_0123/files", "/v1/conversations/conv_0123"} {
		open.Get(path).Want(http.StatusOK)
		wantAsked("GET " + path)
	}
	for _, body := range []object{
		with(asking("And?"), "previous_response_id", "resp_0123"),
		with(asking("And?"), "tools", []any{object{"type": "file_search", "vector_store_ids": []any{"vs_0123"}}}),
		{"prompt": object{"id": "pmpt_0123"}},
		with(asking("And?"), "tools", []any{object{"type": "web_search"}}),
		with(asking("And?"), "tools", []any{object{"type": "computer"}}),
	} {
		open.Respond(body)
		wantAsked("POST /v1/responses")
	}
	search := with(following(open.Respond(asking("hi")), "And?"), "tools", []any{object{"type": "web_search"}})
	wantContains(t, open.Post(responsesPath, search).WantError(http.StatusBadRequest, "invalid_request").Body, "web_search")
	open.Get(responsesPath+"/resp_tg0123").WantError(http.StatusNotFound, "response_not_found")

	keyed := startProxy(t, setup{Upstream: vendor.URL + "/v1", Config: "keys: [{name: ann, key: " + annKey + ", forward_routes: [/v1/responses, /v1/files]}]"}).As(annKey)
	keyed.Respond(asking("hi"))
	wantAsked("POST /v1/responses")
	keyed.Get("/v1/files/file-older").Want(http.StatusOK)
	wantAsked("GET /v1/files/file-older")
}
