package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/scripted"
	"toolgate/internal/testenv"
	"toolgate/internal/testenv/clusterenv"
	"toolgate/internal/testenv/sandboxenv"
)

// A release is the chart, installed with two replicas, its own Redis and an S3.
type release struct {
	*clusterenv.Cluster
	t         *testing.T
	namespace string // and the release's name
	node      string // the address at which pods reach this process
	witness   string // the URL of a server that sandboxes may call

	upgraded atomic.Bool

	mu    sync.Mutex
	calls map[string]int // that the witness got, by path
}

func TestClusterServesFromTheHelmChart(t *testing.T) {
	r := install(t)
	k := talk{via: r.replica(0)}

	t.Run("a conversation moves between the replicas", func(t *testing.T) {
		for i, want := range []string{"[0]", "[01]", "[012]"} {
			k = k.on(r.replica(i % 2).In(t)).say(fmt.Sprintf("$ echo -n %d >> f; echo [$(cat f)]", i)).wants(want)
		}
	})
	t.Run("the only way out is policy.egress", func(t *testing.T) {
		k = k.on(r.replica(0).In(t)).say("$ " + fetching(r.witness+"/allowed")).wants("seen")
		k = k.say("$ " + fetching("http://"+r.node+":1/")).wants("403")
		k = k.say("$ unset http_proxy HTTP_PROXY; " + strings.Replace(fetching(r.witness+"/direct"), "timeout=60", "timeout=1", 1)).wants("timed out")
		wantEqual(t, "the count of direct calls", r.count("/direct"), 0)
	})
	t.Run("lost pods lose no checkpoint", func(t *testing.T) {
		r.Kubectl("delete pods --all --namespace " + r.namespace + "-sandboxes")
		k = k.on(r.replica(0).In(t)).say("$ echo [$(cat f)]").wants("[012]")
	})
	t.Run("a replica may run sandboxes and nothing else", func(t *testing.T) {
		for _, attempt := range []string{"create pods -n NS", "get secrets -n NS", "get secrets -n NS-sandboxes", "delete networkpolicies -n NS-sandboxes", "patch pods -n NS-sandboxes"} {
			line := "auth can-i " + attempt + " --as system:serviceaccount:NS:NS-toolgate"
			answer, _ := r.Try(nil, "kubectl", strings.Fields(strings.ReplaceAll(line, "NS", r.namespace))...)
			wantEqual(t, "the right to "+attempt, answer, "no")
		}
	})
	t.Run("an upgrade under load drops nothing", func(t *testing.T) {
		pods, audited := r.kubectl("get pods --output jsonpath={.items[*].metadata.uid} --selector app.kubernetes.io/name=toolgate"), r.audited(0)
		background, finish := r.workInBackground(t), r.load(t)
		r.helm("upgrade", "--reuse-values", "--set", "config.log.level=warn")
		finish()
		background()
		for pod := range strings.FieldsSeq(r.kubectl("get pods --output jsonpath={.items[*].metadata.uid}")) {
			if strings.Contains(pods, pod) {
				t.Errorf("the pod %s was not replaced", pod)
			}
		}
		if after := r.audited(0); after <= audited || audited < 10 {
			t.Errorf("the audit chain had %d records, and has %d", audited, after)
		}
		k.on(r.service().In(t)).say("$ echo [$(cat f)]").wants("[012]")
	})

	r.Run(nil, "helm", "uninstall", r.namespace, "--namespace", r.namespace)
	testenv.Eventually(t, "all pods to go", func() bool { return len(r.Pods(r.namespace))+len(r.Pods(r.namespace+"-sandboxes")) == 0 })
}

func TestClusterTakesEveryOptionOfTheChart(t *testing.T) {
	c := clusterenv.Enter(t)
	render := func(settings string) (string, error) {
		return c.Try(nil, "helm", "template", "all", testenv.InCheckout(t, "deploy/helm/toolgate"), "--kube-version", "1.34.0", "--set", settings)
	}
	manifest, err := render("ingress.host=llm.example.com,ingress.tlsSecret=tls,sandboxes.quota.pods=9,sandboxes.createNamespace=false," +
		"sandboxes.namespace=kube-public,sandboxes.podTemplate.spec.nodeSelector.pool=a,monitoring.dashboards=true")
	if err != nil {
		t.Fatal(err, manifest)
	}
	wantContains(t, c.Run(strings.NewReader(manifest), "kubectl", "create", "--dry-run=server", "--validate=strict", "--filename", "-"),
		"ingress.networking.k8s.io/all-toolgate ", "resourcequota/", "persistentvolumeclaim/all-toolgate-blobs", "configmap/all-toolgate-dashboards")
	wantContains(t, manifest, "toolgate-spend.json")

	manifest, _ = render("monitoring.serviceMonitor=true,monitoring.rules=true")
	wantContains(t, manifest, "kind: ServiceMonitor", "alert: ToolgateBudgetNearlySpent")
	for settings, want := range map[string]string{
		"sandboxes.namespace=default":           "name another",
		"replica=3":                             "replica",
		"config.admin.token=hunter2":            "config.admin.token would be readable",
		"config.keys[0].key=hunter2":            "config.keys.key would be readable",
		"config.upstreams[0].api_key=hunter2":   "config.upstreams.api_key would be readable",
		"config.redis=redis://:hunter2@a:6379":  "config.redis's password would be readable",
		"config.shutdown_timeout=1h":            "shutdown.timeoutSeconds",
		"config.sandbox.kubernetes.namespace=a": "sandboxes.podTemplate",
	} {
		if text, err := render(settings); err == nil || !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s gave %v: %.300s", settings, err, text)
		}
	}
}

func fetching(address string) string {
	return fmt.Sprintf(`python3 -c 'import urllib.request as r; print(r.urlopen("%s", timeout=60).read())'`, address)
}

// load keeps clients at work through the Service, on connections that they keep
// alive and with no retries. The function returned stops them and checks the outcome.
func (r *release) load(t *testing.T) (finish func()) {
	ctx, stop := context.WithCancel(t.Context())
	service := r.service()
	var clients sync.WaitGroup
	var chats, calls atomic.Int64
	ask := func(via client, body object, want string) bool {
		answer, err := via.Try(t.Context(), http.MethodPost, chatPath, body)
		if err != nil || answer.Status != http.StatusOK || !strings.Contains(answer.Body, want) {
			t.Errorf("%v got %d %s (%v)", body["messages"], answer.Status, answer.Body, err)
		}
		return ctx.Err() == nil && !t.Failed()
	}
	for _, stream := range []bool{false, true} {
		clients.Go(func() {
			for pace := time.Tick(20 * time.Millisecond); ask(service, with(completion(user("hello")), "stream", stream), "heard"); <-pace {
				chats.Add(1)
			}
		})
		clients.Go(func() {
			session := service.With("X-Toolgate-Session", rand.Text())
			for more, turn := true, 1; more; turn++ {
				call := fmt.Sprint("/call/", calls.Add(1))
				command := fmt.Sprintf("$ %s && echo >> turns && echo turn-$(wc -l < turns)", fetching(r.witness+call))
				more = ask(session, with(completion(user(command)), "stream", stream), fmt.Sprint("turn-", turn))
				wantEqual(t, "the count of "+call, r.count(call), 1)
			}
		})
	}
	t.Cleanup(clients.Wait)
	testenv.Eventually(t, "the load to begin", func() bool { return calls.Load() > 2 || t.Failed() })
	return func() {
		stop()
		clients.Wait()
		t.Logf("%d chats and %d tool calls were served meanwhile", chats.Load(), calls.Load())
	}
}

const longJob = "work until the upgrade is over"

// model is handyModel, but for the long job, of which each round calls the witness.
func (r *release) model(ctx context.Context, req *scripted.Request) scripted.Reply {
	switch {
	case req.Prompt() != longJob:
		return handyModel(ctx, req)
	case r.upgraded.Load():
		return scripted.Say(fmt.Sprint("rounds: ", req.Round()))
	}
	return scripted.Do(scripted.Bash(fmt.Sprintf("%s; echo round %d; sleep 2", fetching(fmt.Sprint(r.witness, "/round/", req.Round())), req.Round())))
}

// workInBackground starts a response that outlasts both replicas. The function
// returned lets it finish, and checks that each of its calls ran once.
func (r *release) workInBackground(t *testing.T) (finish func()) {
	service := r.service().In(t)
	id := service.Post("/v1/responses", object{"model": scripted.Model, "input": longJob, "background": true}).Want(http.StatusOK).Get("id").Str
	return func() {
		r.upgraded.Store(true)
		var answer response
		testenv.Eventually(t, "the background response to end", func() bool {
			answer = service.Get("/v1/responses/" + id).Want(http.StatusOK)
			return answer.Get("status").Str != "in_progress"
		})
		var rounds int
		if _, err := fmt.Sscanf(answer.Get(`output.#(type=="message").content.0.text`).Str, "rounds: %d", &rounds); err != nil || rounds < 2 || answer.Get("status").Str != "completed" {
			t.Fatalf("the background response is %s", answer.Body)
		}
		for round := range rounds {
			wantEqual(t, fmt.Sprint("the count of round ", round), r.count(fmt.Sprint("/round/", round)), 1)
		}
		t.Logf("the background response took %d rounds", rounds)
	}
}

func install(t *testing.T) *release {
	r := &release{Cluster: clusterenv.Enter(t), t: t, calls: map[string]int{}}
	r.namespace, r.node = r.Namespace(), r.Kubectl("get nodes --output jsonpath={.items[0].status.addresses[0].address}")
	r.witness = r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls[request.URL.Path]++
		fmt.Fprint(w, "seen")
	}))
	r.loadImages()
	s3, _ := url.Parse(testenv.S3(t))
	endpoint, _ := url.Parse(s3.Query().Get("endpoint"))
	secret, _ := s3.User.Password()
	r.kubectl("create secret generic toolgate" + strings.Join([]string{"", "TEAM_KEY=" + talkerKey, "ADMIN_TOKEN=" + adminToken,
		"REDIS_PASSWORD=" + rand.Text(), "AWS_ACCESS_KEY_ID=" + s3.User.Username(), "AWS_SECRET_ACCESS_KEY=" + secret}, " --from-literal "))

	witness := []string{strings.TrimPrefix(r.witness, "http://")}
	config, _ := json.Marshal(object{
		"upstreams": []object{{"name": "scripted", "base_url": r.serve(scripted.Script(r.model)) + "/v1"}},
		"blobs":     "s3://" + s3.Host + "?endpoint=" + r.serve(httputil.NewSingleHostReverseProxy(endpoint)),
		"sandbox":   object{"image": sandboxenv.Image, "pool_size": 1},
		"profiles":  object{"default": object{"policy": object{"egress": witness, "web_allow_private": witness}, "limits": object{"session_tool_calls": 100_000, "iterations": 1000}}},
	})
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := r.Try(nil, "kubectl", "logs", "--namespace", r.namespace, "--selector", "app.kubernetes.io/name=toolgate", "--prefix", "--tail", "30")
			t.Log(r.kubectl("get pods"), "\n", log)
			_, _ = r.Try(nil, "helm", "uninstall", r.namespace, "--namespace", r.namespace)
		}
	})
	r.helm("install", "--set-json", "config="+string(config), "--set", "trial.redisImage=toolgate-test:redis,shutdown.delaySeconds=5")
	return r
}

// loadImages gives the cluster Redis and the proxy. E2E_IMAGE names a `docker
// save` of toolgate:local; without it, the image has the program under test,
// with the Dockerfile's user and entry point, and the guest that it has compiled.
func (r *release) loadImages() {
	r.Image("toolgate-test:redis", r.files(r.t.TempDir(), testenv.Need(r.t, "redis-server")), `{"Env": ["PATH=/"]}`)
	if saved := os.Getenv("E2E_IMAGE"); saved != "" {
		r.Load(saved)
		return
	}
	root, outside := r.t.TempDir(), r.Namespace()
	r.Create(outside, clusterenv.DenyAll)
	p := newProxy(r.t, setup{
		Backend: "kubernetes",
		Config:  fmt.Sprintf("sandbox: {image: %q, kubernetes: {namespace: %s}}", sandboxenv.Image, outside),
		Env:     []string{"KUBECONFIG=" + r.Kubeconfig, "XDG_CACHE_HOME=" + filepath.Join(root, "cache"), goEnv(r.t, "GOCACHE"), goEnv(r.t, "GOMODCACHE")},
	})
	if out, status := p.Run("sandbox", "exec", "--config", p.ConfigFile, "true"); status != 0 {
		r.t.Fatalf("from outside the cluster, the program says:\n%s", out)
	}
	r.Image("toolgate:local", r.files(root, program), `{"User": "65532:65532", "Entrypoint": ["toolgate"], "Env": ["PATH=/", "XDG_CACHE_HOME=/cache"]}`)
}

func goEnv(t *testing.T, name string) string {
	value, err := exec.Command("go", "env", name).Output()
	if err != nil {
		t.Fatal(err)
	}
	return name + "=" + strings.TrimSpace(string(value))
}

// files returns a tar archive of a folder, with a program at its top and the libraries that it needs.
func (r *release) files(folder, program string) *bytes.Reader {
	const script = `cp "$0" . && for library in $(ldd "$0" | grep -o '/[^ ]*'); do cp --parents "$library" .; done && tar --create --mode a+rX *`
	pack := exec.Command("sh", "-c", script, program)
	pack.Dir = folder
	archive, err := pack.Output()
	if err != nil {
		r.t.Fatal(err)
	}
	return bytes.NewReader(archive)
}

// serve returns the URL at which pods reach a handler.
func (r *release) serve(handler http.Handler) string {
	listener, err := net.Listen("tcp", r.node+":0")
	if err != nil {
		r.t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	r.t.Cleanup(server.Close)
	return server.URL
}

func (r *release) helm(verb string, args ...string) {
	chart := testenv.InCheckout(r.t, "deploy/helm/toolgate")
	r.Run(nil, "helm", append([]string{verb, r.namespace, chart, "--namespace", r.namespace, "--wait", "--timeout", "8m"}, args...)...)
}

func (r *release) kubectl(line string) string {
	return r.Kubectl("--namespace " + r.namespace + " " + line)
}

func (r *release) at(host string) client {
	return client{t: r.t, URL: "http://" + host + ":8686"}.As(talkerKey)
}

func (r *release) replica(n int) client {
	return r.at(r.kubectl(fmt.Sprintf("get pod %s-toolgate-%d --output jsonpath={.status.podIP}", r.namespace, n)))
}

func (r *release) service() client {
	return r.at(r.kubectl("get service " + r.namespace + "-toolgate --output jsonpath={.spec.clusterIP}"))
}

func (r *release) count(path string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[path]
}

var auditedRecords = regexp.MustCompile(`records (\d+)`)

// audited verifies a replica's audit chain, and returns its length.
func (r *release) audited(n int) int {
	report := r.kubectl(fmt.Sprintf("exec %s-toolgate-%d -- toolgate audit verify", r.namespace, n))
	records, _ := strconv.Atoi(append(auditedRecords.FindStringSubmatch(report), "", "")[1])
	return records
}
