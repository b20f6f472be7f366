package proxy

import (
	"context"
	"io"
	"net/http"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
	"toolgate/internal/run"
	"toolgate/internal/upstream"
	"toolgate/trim"
)

// embed serves POST /v1/embeddings.
func (s *Server) embed(x *front.Exchange) error {
	body, err := x.ReadBody()
	if err != nil {
		return err
	}
	model, err := checkEmbedding(x, body)
	if err != nil {
		return err
	}

	meter := s.runner.NewMeter(new(x.Caller()), "embeddings", model)
	meter.OnBalances = x.SetRateLimits
	defer meter.End()
	held := false
	answer, outcome := fetchEmbedding(x, model, body, func(upstream string) error {
		err := meter.HoldInput(x.Ctx(), upstream, len(body))
		held = err == nil
		return err
	})
	if !held {
		return outcome.Err
	}
	meter.Settle(context.WithoutCancel(x.Ctx()), outcome)
	x.NoteSpending(meter.Spent)
	if outcome.Err != nil {
		return outcome.Err
	}
	meter.End()
	x.SetCost(meter.Spent.Cost.Dollars(), meter.Spent.Unpriced)
	return x.SendBody(http.StatusOK, answer)
}

// checkEmbedding returns the model of a request that x's key may make.
func checkEmbedding(x *front.Exchange, body []byte) (model string, err error) {
	fields, err := chat.ParseObject(body)
	if err != nil {
		return "", err
	}
	model = fields.Get("model").Text()
	if model == "" {
		return "", chat.Invalid("model", "the request names no model")
	}
	if fields.Get("input").Kind() == rawjson.None {
		return "", chat.Invalid("input", "the request has no input")
	}
	if err := x.CheckModel(model); err != nil {
		return "", err
	}
	if err := x.IdentifyUser(fields.Get("safety_identifier").Or(fields.Get("user")).Text()); err != nil {
		return "", err
	}
	return model, x.Screen(func(name string) []byte { return fields.Get(name) })
}

// fetchEmbedding makes the call. Unless the upstream refused it, it is charged,
// by an estimate if need be.
func fetchEmbedding(x *front.Exchange, model string, body []byte, hold func(upstream string) error) (answer []byte, outcome upstream.Outcome) {
	began := time.Now()
	response, err := x.Settings.Router.Forward(x.Ctx(), upstream.Passage{
		Caller: x.Caller().Upstream, Model: model, Method: http.MethodPost, Route: "embeddings", Body: body, Repeatable: true, Before: hold,
	})
	if err == nil {
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
	}
	outcome = upstream.Outcome{Upstream: response.Upstream, RequestID: response.RequestID, Duration: time.Since(began), Err: err}
	if response.Body == nil && run.OutcomeOf(outcome) == "error" {
		outcome.Refused = true
		return nil, outcome
	}
	parsed, _ := rawjson.Parse(answer)
	outcome.Usage = chat.ReadUsage(parsed.Get("usage"))
	if outcome.Usage.Input == 0 {
		outcome.Usage = chat.Usage{Input: int64(trim.Estimate(len(body), 0)), Estimated: true}
	}
	return answer, outcome
}
