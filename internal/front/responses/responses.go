// Package responses is the front for OpenAI's Responses API, with the
// conversations and containers that belong to it.
//
// A request becomes chat messages that keep the items they were made of
// (translate.go), and a run's events become items and events again (answer.go).
// All state is the proxy's own (stored.go): no upstream is asked to keep any.
package responses

import (
	"errors"
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/object"
)

const name = "responses"

type server struct{ objects *object.Store }

// New returns the front, which keeps its state in objects.
func New(objects *object.Store) front.Front {
	s := server{objects}
	const get, post, del = http.MethodGet, http.MethodPost, http.MethodDelete
	f := front.Front{Name: name, Revive: s.revive}
	add := func(method, path string, h front.Handler) {
		f.Routes = append(f.Routes, front.Route{Method: method, Path: path, Handle: passingOn(h)})
	}
	add(post, "/responses", s.create)
	add(post, "/v1/responses", s.create)
	add(get, "/v1/responses", refuseWebSocket)
	add(post, "/v1/responses/input_tokens", s.count)
	add(post, "/v1/responses/compact", s.compact)
	add(get, "/v1/responses/:id", s.get)
	add(del, "/v1/responses/:id", s.delete)
	add(post, "/v1/responses/:id/cancel", s.cancel)
	add(get, "/v1/responses/:id/input_items", s.listInput)

	add(post, "/v1/conversations", s.createConversation)
	add(get, "/v1/conversations/:id", s.getConversation)
	add(post, "/v1/conversations/:id", s.updateConversation)
	add(del, "/v1/conversations/:id", s.deleteConversation)
	add(post, "/v1/conversations/:id/items", s.addItems)
	add(get, "/v1/conversations/:id/items", s.listItems)
	add(get, "/v1/conversations/:id/items/:item", s.getItem)
	add(del, "/v1/conversations/:id/items/:item", s.deleteItem)

	add(post, "/v1/containers", front.Pausable(s.createContainer))
	add(get, "/v1/containers", s.listContainers)
	add(get, "/v1/containers/:id", s.inContainer(getContainer))
	add(del, "/v1/containers/:id", s.inContainer(s.deleteContainer))
	add(post, "/v1/containers/:id/files", front.Pausable(s.inContainer(s.addContainerFile)))
	add(get, "/v1/containers/:id/files", s.inContainer(listContainerFiles))
	add(get, "/v1/containers/:id/files/:file", s.withFile(getContainerFile))
	add(del, "/v1/containers/:id/files/:file", front.Pausable(s.withFile(deleteContainerFile)))
	add(get, "/v1/containers/:id/files/:file/content", s.withFile(sendContainerFile))
	return f
}

// passingOn passes a request on, in open mode, if it names something that the proxy did not make.
func passingOn(h front.Handler) front.Handler {
	return func(x *front.Exchange) error {
		err := h(x)
		if unknown, ok := errors.AsType[*missing](err); ok && x.Open && !isOwn(unknown.id) && !object.IsOwnFile(unknown.id) {
			return front.ErrPassOn
		}
		return err
	}
}

// refuseWebSocket answers with the status on which Codex turns to POST at once.
func refuseWebSocket(x *front.Exchange) error {
	if x.Request().Header.Get("Upgrade") != "" {
		return &chat.Error{Status: http.StatusUpgradeRequired, Code: "websocket_unsupported", Message: "The proxy takes no WebSocket; POST the request instead."}
	}
	x.Header().Set("Allow", http.MethodPost)
	return &chat.Error{Status: http.StatusMethodNotAllowed, Code: "method_not_allowed", Message: "/v1/responses takes POST; a response is at /v1/responses/ID."}
}

func (s server) archive(x *front.Exchange) archive {
	return archive{objects: s.objects, key: x.Key.Name, ttl: x.Settings.Sessions.TTL, limit: int64(x.Settings.MaxRequestSize), charge: x.Charge}
}
