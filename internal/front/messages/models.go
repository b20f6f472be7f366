package messages

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"toolgate/internal/chat"
	"toolgate/internal/front"
	"toolgate/internal/rawjson"
)

const maxModelsPerPage = 1000

// describeModel keeps what Anthropic says of one of its own, and else makes up what its SDKs require.
func describeModel(model rawjson.Value) rawjson.Value {
	if model.Get("type").Text() == "model" {
		return model.With("lifecycle", model.Get("lifecycle").Or(rawjson.Quote("active")))
	}
	created := time.Unix(int64(model.Get("created").Int()), 0).UTC().Format(time.RFC3339)
	return rawjson.Build("type", "model", "id", model.Get("id"), "display_name", model.Get("id"), "created_at", created, "lifecycle", "active")
}

// listModels sends the page that limit, after_id and before_id ask for.
func listModels(x *front.Exchange, models []rawjson.Value) error {
	limit, err := strconv.Atoi(cmp.Or(x.QueryParam("limit"), "20"))
	if err != nil || limit < 1 || limit > maxModelsPerPage {
		return chat.Invalid("limit", "limit must be a whole number from 1 to %d.", maxModelsPerPage)
	}
	after, before := x.QueryParam("after_id"), x.QueryParam("before_id")
	at := slices.IndexFunc(models, func(model rawjson.Value) bool { return model.Get("id").Text() == cmp.Or(before, after) })
	if at < 0 && after+before != "" {
		return chat.NoSuchModel(cmp.Or(before, after))
	}
	start, end := at+1, min(at+1+limit, len(models))
	more := end < len(models)
	if before != "" {
		start, end = max(at-limit, 0), at
		more = start > 0
	}
	first, last := rawjson.Null, rawjson.Null
	if start < end {
		first, last = models[start].Get("id"), models[end-1].Get("id")
	}
	return x.SendBody(http.StatusOK, rawjson.Build("data", rawjson.Array(models[start:end]...), "has_more", more, "first_id", first, "last_id", last))
}
