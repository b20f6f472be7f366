package policy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

var (
	metadataNames = []string{
		"metadata", "metadata.google.internal", "metadata.goog", "metadata.azure.com", "metadata.tencentyun.com",
		"metadata.platformequinix.com", "metadata.packet.net", "instance-data", "instance-data.ec2.internal",
	}
	metadataRanges = prefixes(
		"169.254.169.254/32", "169.254.170.2/32", "169.254.170.23/32", "169.254.0.23/32", "169.254.42.42/32",
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128",
	)

	// reservedRanges are the special-purpose blocks that are not reachable across the internet.
	reservedRanges = prefixes(
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
		"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
		"2001::/23", "2001:db8::/32", "3fff::/20",
	)
	globalUnicast6 = netip.MustParsePrefix("2000::/3")
	nat64          = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour      = netip.MustParsePrefix("2002::/16")
)

// Host judges a host name before it is looked up.
func (p *Policy) Host(host string) Verdict {
	if slices.Contains(metadataNames, canonicalHost(host)) {
		return deny("%s is a cloud metadata service", host)
	}
	return allowed
}

// Address judges the address that is about to be dialled for host. Only public
// ones pass, and those in web_allow_private; a metadata service never does.
func (p *Policy) Address(host string, dialled netip.AddrPort) Verdict {
	addr := destination(dialled.Addr())
	if covers(metadataRanges, addr) {
		return deny("%s is a cloud metadata service", host)
	}
	if isPublic(addr) {
		return allowed
	}
	for _, rule := range p.private {
		if rule.matches(canonicalHost(host), addr, dialled.Port()) {
			return allowed
		}
	}
	return deny("%s is not a public address, and policy.web_allow_private does not list it",
		net.JoinHostPort(host, strconv.Itoa(int(dialled.Port()))))
}

// Egress judges a connection from sandboxed code by the egress list. The
// address is still for Host and Address to judge.
func (p *Policy) Egress(host string, port uint16) Verdict {
	for _, rule := range p.egress {
		if rule.matches(canonicalHost(host), port) {
			return allowed
		}
	}
	return deny("%s is not listed in policy.egress", net.JoinHostPort(host, strconv.Itoa(int(port))))
}

// destination returns where packets end up: for an IPv6 address that carries
// an IPv4 one, the latter.
func destination(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	bytes := addr.As16()
	switch {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr
}

func isPublic(addr netip.Addr) bool {
	return (addr.Is4() || globalUnicast6.Contains(addr)) && !covers(reservedRanges, addr)
}

func covers(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

func prefixes(texts ...string) []netip.Prefix {
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		ranges[i] = netip.MustParsePrefix(text)
	}
	return ranges
}

func canonicalHost(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// A hostRule is a host, "*.domain" or "*", with a port. Port 0 means 80 and 443.
type hostRule struct {
	host string
	port uint16
}

func parseHostRule(text string) (hostRule, error) {
	errForm := errors.New(`use a host, "*.domain" or host:port, with no scheme or path`)
	rule := hostRule{host: strings.Trim(text, "[]")}
	if host, port, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return hostRule{}, errForm
		}
		rule = hostRule{host, uint16(number)}
	}
	rule.host = canonicalHost(rule.host)
	if name := strings.TrimPrefix(rule.host, "*."); rule.host != "*" && (name == "" || strings.ContainsAny(name, "*/@ ")) {
		return hostRule{}, errForm
	}
	return rule, nil
}

func (r hostRule) matches(host string, port uint16) bool {
	onPort := r.port == port && port != 0 || r.port == 0 && (port == 80 || port == 443)
	if suffix, wild := strings.CutPrefix(r.host, "*"); wild {
		return onPort && strings.HasSuffix(host, suffix)
	}
	return onPort && host == r.host
}

// A privateRule is one of web_allow_private: a range on any port, or a host.
type privateRule struct {
	block netip.Prefix
	host  hostRule
}

func parsePrivateRule(text string) (privateRule, error) {
	if block, err := netip.ParsePrefix(text); err == nil {
		return privateRule{block: block}, nil
	}
	host, err := parseHostRule(text)
	if err != nil {
		return privateRule{}, errors.New("use host:port, or a range such as 10.1.0.0/16")
	}
	return privateRule{host: host}, nil
}

func (r privateRule) matches(host string, addr netip.Addr, port uint16) bool {
	if r.block.IsValid() {
		return r.block.Contains(addr)
	}
	return r.host.matches(host, port) || r.host.matches(addr.String(), port)
}
