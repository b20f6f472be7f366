// Package proxy is Toolgate's HTTP face, and the loop behind it.
//
// A request is admitted, authenticated and parsed, and becomes a turn. The turn
// asks the model, runs the calls that are the proxy's, and asks again until
// there is an answer. It speaks to the client only through a writer, so one loop
// serves streamed and unstreamed requests. Start reading at turn.go.
package proxy
