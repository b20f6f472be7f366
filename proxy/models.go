package proxy

import (
	"net/http"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
)

// listModels serves GET /v1/models.
func (s *Server) listModels(x *front.Exchange) error {
	models, err := visibleModels(x)
	if err != nil {
		return err
	}
	if x.Front.ModelList != nil {
		return x.Front.ModelList(x, models)
	}
	return x.SendBody(http.StatusOK, rawjson.Build("object", "list", "data", rawjson.Array(models...)))
}

// getModel serves GET /v1/models/{id}.
func (s *Server) getModel(x *front.Exchange) error {
	models, err := visibleModels(x)
	if err != nil {
		return err
	}
	id := x.PathParam("*")
	for _, name := range []string{id, x.Key.Profile.RealModel(id)} {
		if i := indexOfModel(models, name); i >= 0 {
			return x.SendBody(http.StatusOK, models[i].With("id", rawjson.Quote(id)))
		}
	}
	return chat.NoSuchModel(id)
}

func indexOfModel(models []rawjson.Value, id string) int {
	return slices.IndexFunc(models, func(model rawjson.Value) bool { return model.Get("id").Text() == id })
}

// visibleModels lists the models that the key may use, in the client's form: with
// the suffixes that its profile shows, and then under the aliases that are whole names.
func visibleModels(x *front.Exchange) (visible []rawjson.Value, err error) {
	all, err := x.Settings.Router.Models(x.Ctx(), x.CallerToken)
	if err != nil {
		return nil, err
	}
	profile := x.Key.Profile
	for _, raw := range all {
		model := rawjson.Value(raw)
		id := model.Get("id").Text()
		if !profile.AllowsModel(id) {
			continue
		}
		if x.Front.Model != nil {
			model = x.Front.Model(model)
		}
		visible = append(visible, model)
		switch {
		case profile.Inject == "on_request":
			visible = append(visible, model.With("id", rawjson.Quote(id+front.SuffixTools)))
		case profile.ListNoTools:
			visible = append(visible, model.With("id", rawjson.Quote(id+front.SuffixNoTools)))
		}
	}
	for _, alias := range profile.Aliases {
		if i := indexOfModel(visible, alias.Model); i >= 0 && !strings.Contains(alias.Name, "*") && indexOfModel(visible, alias.Name) < 0 {
			visible = append(visible, visible[i].With("id", rawjson.Quote(alias.Name)))
		}
	}
	return visible, nil
}
