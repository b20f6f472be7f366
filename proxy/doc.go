// Package proxy is the API listener. It admits and authenticates each request,
// and routes it: to a front, which speaks one client protocol to the loop in
// internal/run, or to one of the proxy's own routes, which are here.
package proxy
