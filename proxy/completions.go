package proxy

import (
	"net/http"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/session"
	"toolgate/internal/upstream"
)

// complete serves POST /v1/chat/completions.
func (s *Server) complete(x *exchange) error {
	request, suffix, err := s.readChat(x)
	if err != nil {
		return err
	}
	t := &turn{
		parts:    &s.opts,
		router:   x.settings.router,
		profile:  x.key.Profile,
		scope:    &x.scope,
		caller:   x.caller(),
		request:  request,
		linkBase: x.baseURL(),
		progress: x.key.Profile.Progress == "reasoning" || x.Request().Header.Get("X-Toolgate-Progress") == "reasoning",
		out:      bodyWriter{x},
	}
	wanted, err := s.wantedTools(x, request, suffix)
	if err != nil {
		return err
	}
	t.conv, err = s.opts.Sessions.Resume(x.ctx(), session.Visit{
		Caller:        x.sessionCaller(),
		Name:          x.firstHeader(x.settings.Sessions.NameHeaders),
		Model:         request.Model,
		Messages:      request.Messages,
		HistoryTokens: t.profile.Limits.HistoryTokens,
		Uploads:       readsWorkspace(wanted),
	})
	if err != nil {
		return err
	}
	defer func() { t.conv.Close(t.report.Stopped) }()
	if err := t.offer(wanted); err != nil {
		return err
	}

	t.meter = s.startMeter(x, "chat", request.Model)
	defer t.meter.end()
	if request.Stream {
		x.stream = newStreamWriter(writerFunc(x.writeEvent), request.Model, request.IncludeUsage)
		defer x.stream.stop()
		t.out = x.stream
	}

	err = t.run(x.ctx())
	x.ranTools = t.ranTools.Load()
	x.summary.Stream, x.summary.Stopped = request.Stream, t.report.Stopped
	x.summary.Iterations, x.summary.ToolCalls = t.report.Iterations, len(t.report.ToolCalls)
	if x.stream != nil && !x.stream.firstText.IsZero() {
		x.summary.FirstToken = x.stream.firstText.Sub(x.began)
	}
	return err
}

// readChat returns a request that x's key may make, and the suffix that was on its model.
func (s *Server) readChat(x *exchange) (request *chat.Request, suffix string, err error) {
	body, err := s.readBody(x)
	if err != nil {
		return nil, "", err
	}
	if request, err = chat.Parse(body); err != nil {
		return nil, "", err
	}
	request.Model, suffix = cutSuffix(request.Model)
	if err := x.checkModel(request.Model); err != nil {
		return nil, "", err
	}
	if err := x.identifyUser(request.User); err != nil {
		return nil, "", err
	}
	return request, suffix, x.screen(func(name string) []byte {
		if name != "tools" || len(request.Tools) == 0 {
			return request.Field(name)
		}
		tools := make([]rawjson.Value, len(request.Tools))
		for i, tool := range request.Tools {
			tools[i] = tool.Raw
		}
		return rawjson.Array(tools...)
	})
}

func (x *exchange) caller() upstream.Caller {
	return upstream.Caller{CallerToken: x.callerToken, Header: x.Request().Header}
}

// baseURL is the proxy's address as the client knows it.
func (x *exchange) baseURL() string {
	switch req := x.Request(); {
	case x.settings.PublicURL != "":
		return x.settings.PublicURL
	case req.Header.Get("X-Forwarded-Proto") == "https":
		return "https://" + req.Host
	default:
		return "http://" + req.Host
	}
}

var errCircle = &chat.Error{
	Status:  http.StatusBadRequest, // a 5xx would be retried, round the same circle
	Code:    "upstream_error",
	Message: "the proxy's upstream is the proxy itself; set base_url to a model server",
}

// cameFromSelf reports whether this very process sent the request.
func cameFromSelf(header http.Header) bool {
	for _, via := range header["Via"] {
		if strings.Contains(via, upstream.Via) {
			return true
		}
	}
	return false
}
