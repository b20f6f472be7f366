package responses

import (
	"strings"

	"toolgate/internal/rawjson"
	"toolgate/internal/run"
)

// approvalRequest asks about a call in the API's one form for that, which was made for MCP servers.
func approvalRequest(stop *run.Stop) rawjson.Object {
	return rawjson.Build("id", approvalPrefix+stop.Code, "type", "mcp_approval_request", "server_label", ownLabel,
		"name", stop.Call.Name, "arguments", stop.Call.Arguments).Object()
}

// approvalWords is what a user would have typed in place of an mcp_approval_response.
func approvalWords(e entry) string {
	code := strings.TrimPrefix(e.Get("approval_request_id").Text(), approvalPrefix)
	switch reason := e.Get("reason").Text(); {
	case e.Get("approve").True():
		return "approve " + code
	case reason != "":
		return "Do not make this call. " + reason // any other reply denies it, and reaches the model
	}
	return "deny " + code
}
