// Package packages builds the Python environment that all sandboxes share, in a
// sandbox that can reach only the package index, and unpacks it for them.
package packages

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/internal/config"
	"toolgate/internal/egress"
	"toolgate/internal/event"
	"toolgate/internal/policy"
	"toolgate/sandbox"
)

//go:embed install.py
var installer []byte

const (
	timeout   = time.Hour
	certsFile = sandbox.Workspace + "/authorities.pem"
	// DefaultIndex is where packages come from unless the operator names another index.
	DefaultIndex = "https://pypi.org/simple"
	// defaultFiles is where DefaultIndex keeps its files, and where many a mirror's links lead.
	defaultFiles = "files.pythonhosted.org"
)

// Missing returns advice for the operator if sandboxes with these programs have
// Python but cannot make a chart of a spreadsheet, and else "".
func Missing(programs []string) string {
	lacking := slices.DeleteFunc([]string{"pandas", "matplotlib", "openpyxl", "pypdf"}, func(name string) bool {
		return slices.Contains(programs, "python3-"+name)
	})
	if len(lacking) == 0 || !slices.Contains(programs, "python3") {
		return ""
	}
	return "sandboxes lack " + strings.Join(lacking, ", ") + "; for tables, charts and documents, run `toolgate sandbox install`"
}

// A Request says what to install, and from where.
type Request struct {
	Packages []string // as pip takes them; none means the usual ones
	Index    string   // a URL
	Hosts    []string // others that the index sends pip to
	Certs    []byte   // in PEM, the authorities to trust in place of the sandbox's
}

// Build installs into a disposable sandbox. It returns the environment as a tar
// archive, which is only as trustworthy as the packages, and their names with versions.
func Build(ctx context.Context, sb *sandbox.Sandbox, request Request) (archive io.ReadCloser, installed string, err error) {
	if !slices.Contains(sb.Programs(), "python3") {
		return nil, "", errors.New("the sandbox has no python3; install it in /usr/bin for the native sandbox, or choose an image that has it")
	}
	rules, err := request.policy()
	if err != nil {
		return nil, "", err
	}
	script, err := request.script()
	if err != nil {
		return nil, "", err
	}
	if request.Certs != nil {
		if err := sb.WriteFile(ctx, sandbox.Path{Name: certsFile}, bytes.NewReader(request.Certs), int64(len(request.Certs))); err != nil {
			return nil, "", err
		}
	}
	var refused atomic.Pointer[string]
	defer sb.Connect(sandbox.Outlet{Proxy: func(ctx context.Context, conn net.Conn) {
		egress.Serve(ctx, rules, conn, func(e event.Egress) error {
			if e.Verdict != string(policy.Allow) {
				refused.Store(&e.Host)
			}
			return nil
		})
	}})()

	out, err := sb.Run(ctx, sandbox.Command{Script: script, Stdin: installer, Timeout: timeout})
	if err != nil {
		return nil, "", err
	}
	text := strings.TrimSpace(out.Text)
	if out.ExitStatus != 0 {
		return nil, "", fmt.Errorf("nothing was installed:\n%s%s", text, cure(out, refused.Load()))
	}
	archive, err = sb.Open(ctx, "environment.tar")
	return archive, text[strings.LastIndexByte(text, '\n')+1:], err
}

func cure(out sandbox.Output, refusedHost *string) string {
	switch {
	case refusedHost != nil:
		return fmt.Sprintf("\nthe installer may reach only the index; if that needs %s, add --allow %[1]s", *refusedHost)
	case strings.Contains(out.Text, "CERTIFICATE_VERIFY_FAILED"):
		return "\nif the index has an authority of your own, give its certificate with --cert"
	case out.TimedOut:
		return fmt.Sprint("\nit was ended after ", timeout)
	case out.Limit != "":
		return "\nit ran out of room; allow more with --memory"
	}
	return ""
}

// policy lets the installer reach the hosts that the operator named, private ones too.
func (r Request) policy() (*policy.Policy, error) {
	index, err := url.Parse(r.Index)
	if err != nil || index.Host == "" || index.Scheme != "https" && index.Scheme != "http" {
		return nil, errors.New("the index must be an http or https URL")
	}
	rules := config.DefaultProfile().Policy
	rules.Egress = append([]string{index.Host, defaultFiles}, r.Hosts...)
	rules.WebAllowPrivate = rules.Egress
	return policy.New(rules)
}

func (r Request) script() (string, error) {
	words := append([]string{"env", "PIP_INDEX_URL=" + r.Index, "TMPDIR=" + sandbox.Workspace, "python3", "-", "environment.tar"}, r.Packages...)
	if index, _ := url.Parse(r.Index); index.Scheme == "http" {
		words = slices.Insert(words, 1, "PIP_TRUSTED_HOST="+index.Host)
	}
	if r.Certs != nil {
		words = slices.Insert(words, 1, "SSL_CERT_FILE="+certsFile)
	}
	for i, word := range words {
		quoted, err := syntax.Quote(word, syntax.LangPOSIX)
		if err != nil {
			return "", fmt.Errorf("%q is no name of a package", word)
		}
		words[i] = quoted
	}
	return strings.Join(words, " "), nil
}
