package testenv

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// RedisTLS starts a server with a self-signed certificate, and returns the
// redis setting that reaches it over TLS and trusts that certificate.
func RedisTLS(t testing.TB) string {
	t.Helper()
	port, certFile, args := tlsServer(t, "127.0.0.1")
	Redis(t, args...)
	return "rediss://127.0.0.1:" + port + "?ca_file=" + url.QueryEscape(certFile)
}

// RedisSentinelTLS starts a sentinel that is reached as localhost, and a master
// that it announces as 127.0.0.1, whose certificate is for masterName. It returns
// the redis setting that trusts both.
func RedisSentinelTLS(t testing.TB, masterName string) string {
	t.Helper()
	masterPort, masterCert, args := tlsServer(t, masterName)
	Redis(t, args...)
	port, sentinelCert, args := tlsServer(t, "localhost")
	first, _ := os.ReadFile(masterCert)
	second, _ := os.ReadFile(sentinelCert)
	roots := writeFile(t, append(first, second...))

	plain := FreeAddr(t)
	_, plainPort, _ := net.SplitHostPort(plain)
	settings := writeFile(t, []byte("bind 127.0.0.1\nport "+plainPort+"\nsentinel monitor main 127.0.0.1 "+masterPort+" 1\n"))
	args = append(args, "--tls-replication", "yes", "--tls-ca-cert-file", roots)
	background(t, exec.Command(Need(t, "redis-server"), append([]string{settings, "--sentinel"}, args...)...))
	awaitReply(t, masterPort, plain, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
	return "rediss+sentinel://localhost:" + port + "?master_name=main&ca_file=" + url.QueryEscape(roots)
}

// tlsServer returns the arguments with which Redis serves TLS under a name or an address.
func tlsServer(t testing.TB, name string) (port, certFile string, args []string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{name}}
	if address := net.ParseIP(name); address != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{address}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certFile = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	keyFile := writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	_, port, _ = net.SplitHostPort(FreeAddr(t))
	return port, certFile, []string{"--tls-port", port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-auth-clients", "no"}
}

func writeFile(t testing.TB, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}
