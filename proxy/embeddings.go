package proxy

import (
	"context"
	"io"
	"net/http"
	"time"

	"toolgate/budgets"
	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
	"toolgate/internal/upstream"
	"toolgate/trim"
)

// embed serves POST /v1/embeddings.
func (s *Server) embed(ctx context.Context, x *exchange) error {
	body, err := s.readBody(x)
	if err != nil {
		return err
	}
	model, err := x.checkEmbedding(body)
	if err != nil {
		return err
	}

	m := s.startMeter(x, "embeddings", model)
	defer m.end()
	if err := m.reserve(ctx, budgets.Call{Model: m.model, Input: m.model.InputBound(len(body), 0), NoOutput: true}); err != nil {
		return err
	}
	answer, outcome := x.fetchEmbedding(ctx, model, body)
	m.Settle(context.WithoutCancel(ctx), outcome)
	if outcome.Err != nil {
		return outcome.Err
	}
	m.end()
	x.setCost(m.cost.Dollars())
	return x.send(http.StatusOK, answer)
}

// checkEmbedding returns the model of a request that x's key may make.
func (x *exchange) checkEmbedding(body []byte) (model string, err error) {
	fields, err := chat.ParseObject(body)
	if err != nil {
		return "", err
	}
	if model = fields.Get("model").Text(); model == "" {
		return "", chat.Invalid("model", "the request names no model")
	}
	if fields.Get("input").Kind() == rawjson.None {
		return "", chat.Invalid("input", "the request has no input")
	}
	if err := x.checkModel(model); err != nil {
		return "", err
	}
	if err := x.identifyUser(fields.Get("safety_identifier").Or(fields.Get("user")).Text()); err != nil {
		return "", err
	}
	return model, x.screen(func(name string) []byte { return fields.Get(name) })
}

// fetchEmbedding makes the call. Unless the upstream refused it, it is charged,
// by an estimate if need be.
func (x *exchange) fetchEmbedding(ctx context.Context, model string, body []byte) (answer []byte, outcome upstream.Outcome) {
	began := time.Now()
	response, err := x.settings.router.Forward(ctx, upstream.Passage{
		Caller: x.caller(), Model: model, Method: http.MethodPost, Route: "embeddings", Body: body, Repeatable: true,
	})
	if err == nil {
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
	}
	outcome = upstream.Outcome{Upstream: response.Upstream, RequestID: response.RequestID, Duration: time.Since(began), Err: err}
	if response.Body == nil && outcomeOf(outcome) == "error" {
		outcome.Refused = true
		return nil, outcome
	}
	parsed, _ := rawjson.Parse(answer)
	if outcome.Usage = chat.ReadUsage(parsed.Get("usage")); outcome.Usage.Input == 0 {
		outcome.Usage = chat.Usage{Input: int64(trim.Estimate(len(body), 0)), Estimated: true}
	}
	return answer, outcome
}
