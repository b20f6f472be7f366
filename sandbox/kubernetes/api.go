package kubernetes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	apiTimeout    = 30 * time.Second
	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// An api is the pods of one namespace. It takes credentials and transports from
// client-go, but not the typed clients, which would outweigh all of this program's own code.
type api struct {
	config    *rest.Config
	client    *http.Client
	server    *url.URL
	namespace string
	inCluster bool
}

func connect(kubeconfig, namespace string) (_ *api, err error) {
	a := &api{namespace: namespace}
	if err := a.configure(kubeconfig); err != nil {
		return nil, fmt.Errorf("no cluster was found; run in a pod that has a service account's token, or set KUBECONFIG: %w", err)
	}
	a.config.UserAgent = "toolgate"
	if a.server, _, err = rest.DefaultServerUrlFor(a.config); err != nil {
		return nil, err
	}
	a.client, err = rest.HTTPClientFor(a.config)
	return a, err
}

func (a *api) configure(kubeconfig string) (err error) {
	a.config, err = rest.InClusterConfig()
	if err == nil && kubeconfig == "" {
		a.inCluster = true
		if a.namespace != "" {
			return nil
		}
		own, err := os.ReadFile(namespaceFile)
		a.namespace = strings.TrimSpace(string(own))
		return err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	file := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	a.config, err = file.ClientConfig()
	if err == nil && a.namespace == "" {
		a.namespace, _, err = file.Namespace()
	}
	return err
}

func (a *api) close() { utilnet.CloseIdleConnectionsFor(a.client.Transport) }

// pods returns the address of the namespace's pods, or of something below it.
func (a *api) pods(below string, query url.Values) *url.URL {
	u := a.server.JoinPath("api/v1/namespaces", a.namespace, "pods", below)
	u.RawQuery = query.Encode()
	return u
}

func (a *api) create(ctx context.Context, manifest object) error {
	return a.call(ctx, http.MethodPost, a.pods("", url.Values{"fieldValidation": {"Strict"}}), manifest, nil)
}

func (a *api) get(ctx context.Context, name string) (p pod, err error) {
	err = a.call(ctx, http.MethodGet, a.pods(name, nil), nil, &p)
	return p, err
}

func (a *api) list(ctx context.Context, labels, fields string) ([]pod, error) {
	var list struct{ Items []pod }
	err := a.call(ctx, http.MethodGet, a.pods("", url.Values{"labelSelector": {labels}, "fieldSelector": {fields}}), nil, &list)
	return list.Items, err
}

// remove frees a pod's share of the quota at once, and leaves the rest to its kubelet.
func (a *api) remove(ctx context.Context, name string) error {
	err := a.call(ctx, http.MethodDelete, a.pods(name, url.Values{"gracePeriodSeconds": {"0"}}), nil, nil)
	if statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

func (a *api) call(ctx context.Context, method string, to *url.URL, body object, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, to.String(), &content)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return fmt.Errorf("the cluster's API server does not answer: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		r := &refusal{status: response.StatusCode, Message: "the cluster's API server answers " + response.Status}
		_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(r) // a balancer's page leaves the message as it is
		return r
	}
	if reply == nil {
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// A refusal is an error that the API server has put into words.
type refusal struct {
	Message string
	status  int
}

func (r *refusal) Error() string {
	switch {
	case strings.Contains(r.Message, "exceeded quota"):
		return r.Message + "; raise the quota, or lower sandbox.max"
	case r.status == http.StatusForbidden && strings.Contains(r.Message, " cannot "):
		return r.Message + "; give it the Role of the Helm chart"
	}
	return r.Message
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}
