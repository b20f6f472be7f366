package front

import (
	"errors"

	"toolgate/internal/chat"
)

// ErrPassOn is what a Handler returns for a request that is not about anything
// of the proxy's. It is then treated as if the proxy did not have the route. A
// *chat.Error joined to it is the answer where the upstream has no such route either.
var ErrPassOn = errors.New("the request is not for the proxy")

// MayPassOn reports whether a request for a model could be forwarded as it is:
// the proxy is in open mode, and the upstream knows the model by that name.
func (x *Exchange) MayPassOn(model string) bool {
	_, suffix := CutSuffix(model)
	return x.Open && suffix == "" && x.Key.Profile.RealModel(model) == model
}

// PassOnUnmet returns ErrPassOn for a request that needs what its translation for the model's
// upstream would lack, since a gateway that is spoken to in chat may have the client's route too.
func (x *Exchange) PassOnUnmet(request *chat.Request) error {
	if len(request.Source.Needs) == 0 || !x.MayPassOn(request.Model) {
		return nil
	}
	if api := x.Settings.Router.API(request.Model, request.API()); api != "" && api != request.API() {
		return errors.Join(ErrPassOn, request.Source.Unmet(request.Model, api))
	}
	return nil
}
