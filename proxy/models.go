package proxy

import (
	"encoding/json"
	"net/http"

	"toolgate/internal/front"
	"toolgate/internal/rawjson"
)

// listModels serves GET /v1/models.
func (s *Server) listModels(x *front.Exchange) error {
	models, err := visibleModels(x)
	if err != nil {
		return err
	}
	return x.SendJSON(http.StatusOK, map[string]any{"object": "list", "data": models})
}

// getModel serves GET /v1/models/{id}.
func (s *Server) getModel(x *front.Exchange) error {
	models, err := visibleModels(x)
	if err != nil {
		return err
	}
	id := x.PathParam("*")
	for _, model := range models {
		if rawjson.Value(model).Get("id").Text() == id {
			return x.SendBody(http.StatusOK, model)
		}
	}
	return front.NoSuchModel(id)
}

// visibleModels lists the models that the key may use, with the suffixes that its profile shows.
func visibleModels(x *front.Exchange) ([]json.RawMessage, error) {
	all, err := x.Settings.Router.Models(x.Ctx(), x.CallerToken)
	if err != nil {
		return nil, err
	}
	profile, visible := x.Key.Profile, []json.RawMessage{}
	for _, raw := range all {
		model := rawjson.Value(raw)
		id := model.Get("id").Text()
		if !profile.AllowsModel(id) {
			continue
		}
		visible = append(visible, raw)
		switch {
		case profile.Inject == "on_request":
			visible = append(visible, json.RawMessage(model.With("id", rawjson.Quote(id+front.SuffixTools))))
		case profile.ListNoTools:
			visible = append(visible, json.RawMessage(model.With("id", rawjson.Quote(id+front.SuffixNoTools))))
		}
	}
	return visible, nil
}
