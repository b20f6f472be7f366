package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

const maxModelBytes = 256

// listModels serves GET /v1/models.
func (s *Server) listModels(x *exchange) error {
	models, err := x.visibleModels()
	if err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, map[string]any{"object": "list", "data": models})
}

// getModel serves GET /v1/models/{id}.
func (s *Server) getModel(x *exchange) error {
	models, err := x.visibleModels()
	if err != nil {
		return err
	}
	id := x.pathParam("*")
	for _, model := range models {
		if rawjson.Value(model).Get("id").Text() == id {
			return x.send(http.StatusOK, model)
		}
	}
	return noSuchModel(id)
}

// visibleModels lists the models that the key may use, with the suffixes that its profile shows.
func (x *exchange) visibleModels() ([]json.RawMessage, error) {
	all, err := x.settings.router.Models(x.ctx(), x.callerToken)
	if err != nil {
		return nil, err
	}
	profile, visible := x.key.Profile, []json.RawMessage{}
	for _, raw := range all {
		model := rawjson.Value(raw)
		id := model.Get("id").Text()
		if !profile.AllowsModel(id) {
			continue
		}
		visible = append(visible, raw)
		switch {
		case profile.Inject == "on_request":
			visible = append(visible, json.RawMessage(model.With("id", rawjson.Quote(id+suffixTools))))
		case profile.ListNoTools:
			visible = append(visible, json.RawMessage(model.With("id", rawjson.Quote(id+suffixNoTools))))
		}
	}
	return visible, nil
}

// checkModel refuses a model that the key may not use, or that nobody serves.
func (x *exchange) checkModel(model string) error {
	if len(model) > maxModelBytes {
		return chat.Invalid("model", "a model's name has at most %d bytes", maxModelBytes)
	}
	x.summary.Model = model
	if !x.key.Profile.AllowsModel(model) {
		return &chat.Error{
			Status: http.StatusForbidden, Code: "model_not_allowed", Param: "model",
			Message: fmt.Sprintf("this key may not use the model %.100q; GET /v1/models lists those that it may", model),
		}
	}
	if _, served := x.settings.router.Route(model); !served {
		return noSuchModel(model)
	}
	return nil
}

func noSuchModel(model string) error {
	return &chat.Error{
		Status: http.StatusNotFound, Code: "model_not_found", Param: "model",
		Message: fmt.Sprintf("no upstream serves the model %.100q; GET /v1/models lists those that are served", model),
	}
}
