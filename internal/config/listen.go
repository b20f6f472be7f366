package config

import (
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

func (c *Config) checkListeners() error {
	host, port, err := splitListen("listen", c.Listen)
	if err != nil {
		return err
	}
	adminHost, adminPort, err := splitListen("admin.listen", c.Admin.Listen)
	switch {
	case err != nil:
		return err
	case c.Open() && !isLoopback(host):
		return fault("listen", "is %q, which other machines can reach, and there are no keys; add one under keys, or listen on 127.0.0.1:%s", c.Listen, port)
	case port == adminPort && port != "0" && (host == adminHost || isUnspecified(host) || isUnspecified(adminHost)):
		return fault("listen", "and admin.listen both use port %s; give each its own", port)
	}
	return nil
}

func splitListen(place, address string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", "", fault(place, "is %q; write a host and a port, such as 127.0.0.1:8686", address)
	}
	return host, port, nil
}

// servesAt reports whether the API listener is what answers at address. It
// asks no name server, so it misses an alias.
func (c *Config) servesAt(address *url.URL) bool {
	listenHost, listenPort, _ := net.SplitHostPort(c.Listen)
	host, port := address.Hostname(), address.Port()
	if port == "" && address.Scheme == "http" {
		port = "80"
	}
	switch {
	case port != listenPort:
		return false
	case isUnspecified(listenHost):
		return isLoopback(host) || isUnspecified(host) || isThisMachine(host)
	case isLoopback(listenHost) && (isUnspecified(host) || strings.EqualFold(host, "localhost")):
		return true
	}
	return strings.EqualFold(host, listenHost) || listenHost == "localhost" && isLoopback(host)
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func isUnspecified(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func isThisMachine(host string) bool {
	if name, err := os.Hostname(); err == nil && strings.EqualFold(host, name) {
		return true
	}
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(net.ParseIP(host))
	})
}
