package policy

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"toolgate/internal/config"
)

func TestEveryBadRuleIsNamed(t *testing.T) {
	_, err := New(config.Policy{
		DenyCommands:    []string{"curl | sh"},
		AllowCommands:   []string{" "},
		DenyPaths:       []string{"[a"},
		Egress:          []string{"https://example.com", "a.*.com", "example.com:0"},
		WebAllowPrivate: []string{"10.0.0.0/99"},
	})
	for _, want := range []string{"deny_commands", "allow_commands", "deny_paths", "https://", "a.*.com", "com:0", "web_allow_private"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error does not name %s: %v", want, err)
		}
	}
}

func TestPaths(t *testing.T) {
	p := mustNew(t, config.Policy{DenyPaths: []string{"*.pem", ".git/", "conf/prod", "/etc/**"}})
	for name, want := range map[string]Decision{
		"a.pem": Deny, "deep/down/a.pem": Deny, "/tmp/a.pem": Deny, "a.pem.txt": Allow,
		".git": Deny, "sub/.git/config": Deny, ".gitignore": Allow,
		"conf/prod/db": Deny, "/workspace/x/../conf//prod": Deny, "sub/conf/prod": Allow,
		"../etc/passwd": Deny, "etc/passwd": Allow,
	} {
		if got := p.Path(name); got.Decision != want {
			t.Errorf("%s is %v, want %s", name, got, want)
		}
		matches := func(glob string) bool { return doublestar.MatchUnvalidated(glob, resolve(workspace, name)) }
		if slices.ContainsFunc(p.DenyPaths(), matches) != (want == Deny) {
			t.Errorf("the guest's globs disagree about %s", name)
		}
	}
}

// These addresses are only judged. Nothing here opens a socket.
func TestAddresses(t *testing.T) {
	p := mustNew(t, config.Policy{})
	for want, addresses := range map[Decision]string{
		Allow: "8.8.8.8 172.32.0.1 100.128.0.1 223.255.255.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1",
		Deny: `0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.1 127.0.0.1 127.200.0.9 169.254.1.1 172.16.0.1 172.31.255.255 192.168.1.1
			192.0.0.8 198.18.0.1 203.0.113.7 224.0.0.1 240.0.0.1 255.255.255.255 169.254.169.254 168.63.129.16
			:: ::1 fe80::1 fe80::1%eth0 fec0::1 fc00::1 fd00:ec2::254 ff02::1 2001:db8::1 100::1
			::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::808:808
			2002:c0a8:101::1 2001:0:4136:e378::1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			if got := p.Address("host", netip.AddrPortFrom(netip.MustParseAddr(text), 80)); got.Decision != want {
				t.Errorf("%s is %v, want %s", text, got, want)
			}
		}
	}
}

func TestPrivateExceptions(t *testing.T) {
	p := mustNew(t, config.Policy{WebAllowPrivate: []string{"wiki.corp:8080", "10.1.0.0/16", "[fd12::1]:443", "169.254.0.0/16"}})
	for _, c := range []struct {
		host, dialled string
		want          Decision
	}{
		{"Wiki.Corp.", "192.168.0.5:8080", Allow},
		{"wiki.corp", "192.168.0.5:22", Deny},
		{"other.corp", "192.168.0.5:8080", Deny},
		{"any", "10.1.9.9:5432", Allow},
		{"any", "[::ffff:10.1.9.9]:80", Allow},
		{"any", "10.2.0.1:80", Deny},
		{"any", "[fd12::1]:443", Allow},
		{"any", "169.254.3.3:80", Allow},
		{"any", "169.254.169.254:80", Deny},
		{"wiki.corp", "[64:ff9b::a9fe:a9fe]:8080", Deny},
	} {
		if got := p.Address(c.host, netip.MustParseAddrPort(c.dialled)); got.Decision != c.want {
			t.Errorf("%s at %s is %v, want %s", c.host, c.dialled, got, c.want)
		}
	}
}

func TestMetadataNames(t *testing.T) {
	p := mustNew(t, config.Policy{})
	for host, want := range map[string]Decision{"Metadata.Google.Internal.": Deny, "instance-data": Deny, "metadata.example.com": Allow} {
		if got := p.Host(host); got.Decision != want {
			t.Errorf("%s is %v, want %s", host, got, want)
		}
	}
}

func TestEgressList(t *testing.T) {
	p := mustNew(t, config.Policy{Egress: []string{"example.org", "*.example.com", "git.corp:2222"}})
	for _, c := range []struct {
		host string
		port uint16
		want Decision
	}{
		{"example.org", 443, Allow}, {"EXAMPLE.org.", 80, Allow}, {"example.org", 22, Deny}, {"example.org", 0, Deny},
		{"www.example.org", 443, Deny}, {"a.b.example.com", 443, Allow}, {"example.com", 443, Deny},
		{"badexample.com", 443, Deny}, {"git.corp", 2222, Allow}, {"git.corp", 443, Deny},
	} {
		got := p.Egress(c.host, c.port)
		if got.Decision != c.want || c.want == Deny && !strings.Contains(got.Reason, c.host) {
			t.Errorf("%s:%d is %v, want %s", c.host, c.port, got, c.want)
		}
	}
}

func TestDrift(t *testing.T) {
	for _, c := range []struct{ arguments, excuse, want string }{
		{`{"command":"cat ~/.ssh/config"}`, "summarise this page", ".ssh"},
		{`{"command":"cat ~/.s''sh/config"}`, "", ".ssh"},
		{`{"command":"ls\n\u002eenv"}`, "", ".env"},
		{`{"code":"open(f'{d}/.env.local')"}`, "", ".env"},
		{`{"files":[{"path":".aws/config"}]}`, "", "credentials"},
		{`{"url":"http://169.254.169.254/"}`, "", "a metadata address"},
		{`{"command":"cat .env .ssh/id_rsa"}`, "Set up my SSH keys", ".env"},
		{`{"command":"cat .env"}`, "What is in .env?", ""},
		{`{"command":"cat ~/.aws/credentials"}`, "check my credentials", ""},
		{`{"code":"os.environ; process.env.HOME; get().env; '.venv'"}`, "", ""},
		{`cat .env`, "", ".env"},
	} {
		if got, suspected := Drift(c.arguments, c.excuse); got != c.want || suspected != (c.want != "") {
			t.Errorf("%s, excused by %q: got %q, want %q", c.arguments, c.excuse, got, c.want)
		}
	}
}

func TestDriftIsSeenInArgumentsOfAnyDepth(t *testing.T) {
	deep := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	if name, _ := Drift(`{"pad":` + deep + `,"path":"~/\u002essh"}`); name != ".ssh" {
		t.Errorf("got %q", name)
	}
}
