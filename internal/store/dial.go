package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"toolgate/internal/socket"
)

// replyTimeout bounds each command, from the wait for a connection to the
// reply, so that callers learn of an outage within two seconds.
const replyTimeout = 1800 * time.Millisecond

// DialRedis returns a client for the redis setting. It does not connect yet.
//
//	redis://[user:password@]host:6379/0
//	redis+cluster://host:6379?addr=other:6379
//	redis+sentinel://host:26379/0?master_name=main&addr=other:26379
//
// With rediss for redis, connections use TLS, and ca_file may name the
// authorities to trust. The other options are those of go-redis.
func DialRedis(address string) (redis.UniversalClient, error) {
	quietRedis()
	client, err := dial(address)
	if err != nil {
		return nil, fmt.Errorf("the redis setting is not usable: %w", err)
	}
	client.AddHook(deadline{})
	return client, nil
}

func dial(address string) (redis.UniversalClient, error) {
	u, err := url.Parse(address)
	if err != nil {
		// The parser's own message would quote the password.
		return nil, errors.New("write redis://host:6379/0, percent-encode the password, and give further hosts as ?addr=host:port")
	}
	query := u.Query()
	roots, err := loadRoots(query.Get("ca_file"))
	if err != nil {
		return nil, err
	}
	query.Del("ca_file")
	scheme, kind, _ := strings.Cut(u.Scheme, "+")
	if roots != nil && scheme != "rediss" {
		return nil, errors.New("ca_file is for TLS; begin the URL with rediss")
	}
	// A command whose reply was lost may have run, so the client is not to send it
	// again. A Cluster's still may, as it looks for the slot's new node. Under
	// protocol 3 it would look for pushed messages around every command.
	for name, value := range map[string]string{"max_retries": "-1", "dialer_retries": "1", "dial_timeout": "1s", "protocol": "2"} {
		if !query.Has(name) {
			query.Set(name, value)
		}
	}
	u.Scheme, u.RawQuery = scheme, query.Encode()
	switch {
	case kind == "sentinel" || query.Has("master_name"):
		return dialSentinel(u.String(), roots)
	case kind == "cluster" || query.Has("addr"):
		return dialCluster(u.String(), roots)
	default:
		return dialServer(u.String(), roots)
	}
}

func dialServer(address string, roots *x509.CertPool) (redis.UniversalClient, error) {
	options, err := redis.ParseURL(address)
	if err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled = true
	trust(options.TLSConfig, roots)
	return redis.NewClient(options), nil
}

func dialCluster(address string, roots *x509.CertPool) (redis.UniversalClient, error) {
	options, err := redis.ParseClusterURL(address)
	if err != nil {
		return nil, err
	}
	options.ContextTimeoutEnabled = true
	trust(options.TLSConfig, roots)
	options.Dialer = nodeDialer(options.TLSConfig, options.DialTimeout)
	return redis.NewClusterClient(options), nil
}

func dialSentinel(address string, roots *x509.CertPool) (redis.UniversalClient, error) {
	options, err := redis.ParseFailoverURL(address)
	if err != nil {
		return nil, err
	}
	if options.MasterName == "" {
		return nil, errors.New("add ?master_name=NAME, the name under which the sentinels watch the server")
	}
	options.ContextTimeoutEnabled = true
	trust(options.TLSConfig, roots)
	options.Dialer = nodeDialer(options.TLSConfig, options.DialTimeout)
	return redis.NewFailoverClient(options), nil
}

func loadRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file: %s holds no certificate in PEM form", path)
	}
	return roots, nil
}

func trust(config *tls.Config, roots *x509.CertPool) {
	if config != nil {
		config.RootCAs = roots
	}
}

// nodeDialer checks each server of a group under its own name, where go-redis
// would use that of the URL's first host. That name still serves second, since
// servers that are announced by address often share one certificate.
func nodeDialer(config *tls.Config, timeout time.Duration) func(context.Context, string, string) (net.Conn, error) {
	if config == nil {
		return nil
	}
	unnamed := config.Clone()
	unnamed.ServerName = ""
	own := redis.NewDialer(&redis.Options{TLSConfig: unnamed, DialTimeout: timeout})
	shared := redis.NewDialer(&redis.Options{TLSConfig: config, DialTimeout: timeout})
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := own(ctx, network, address)
		if failure, ok := errors.AsType[*net.OpError](err); err == nil || ok && failure.Op == "dial" {
			return conn, err
		}
		if conn, sharedErr := shared(ctx, network, address); sharedErr == nil {
			return conn, nil
		}
		return nil, err
	}
}

// deadline is the hook that applies replyTimeout.
type deadline struct{}

func (deadline) DialHook(next redis.DialHook) redis.DialHook { return socket.Dialer(next) }

func (deadline) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		ctx, cancel := withReplyTimeout(ctx)
		defer cancel()
		return next(ctx, cmd)
	}
}

func (deadline) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		ctx, cancel := withReplyTimeout(ctx)
		defer cancel()
		return next(ctx, cmds)
	}
}

func withReplyTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if end, ok := ctx.Deadline(); ok && time.Until(end) <= replyTimeout {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, replyTimeout)
}

// quietRedis moves the client's own remarks from standard error to the debug
// log. What matters among them also comes back as an error.
var quietRedis = sync.OnceFunc(func() { redis.SetLogger(debugLog{}) })

type debugLog struct{}

func (debugLog) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, args...))
}
