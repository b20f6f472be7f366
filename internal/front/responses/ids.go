package responses

import (
	"cmp"
	"strconv"
	"strings"

	"toolgate/internal/rawjson"
)

// ownMark follows the usual prefix in every id that the proxy makes. A vendor's are hexadecimal.
const ownMark = "_tg"

// What ids begin with. A response's goes on as that of its run does.
const (
	responsePrefix     = "resp" + ownMark
	conversationPrefix = "conv" + ownMark
	containerPrefix    = "cntr" + ownMark
	approvalPrefix     = "mcpr" + ownMark
	runPrefix          = "run_"
)

func runOf(response string) string { return runPrefix + strings.TrimPrefix(response, responsePrefix) }

func isOwn(id string) bool {
	underscore := strings.IndexByte(id, '_')
	return underscore > 0 && strings.HasPrefix(id[underscore:], ownMark)
}

var itemPrefixes = map[string]string{
	"message": "msg", "reasoning": "rs", "function_call": "fc", "function_call_output": "fco", "custom_tool_call": "ctc",
	"code_interpreter_call": "ci", "shell_call": "sh", "shell_call_output": "sho", "compaction": "cmp",
}

// itemID names an item by its owner's token and its place there. So every
// replica gives a response's items the same ids, and each leads back to it.
func itemID(kind, token string, index int) rawjson.Value {
	return rawjson.Quote(cmp.Or(itemPrefixes[kind], "item") + ownMark + token + "_" + strconv.Itoa(index))
}

// responseOf returns the id of the response that has an item, or for a vendor's item the alias of that.
func responseOf(item string) string {
	_, rest, own := strings.Cut(item, ownMark)
	if !own {
		return item
	}
	token, _, _ := strings.Cut(rest, "_")
	return responsePrefix + token
}

// vendorData are the members by which a request names what is stored at a vendor.
// All keys share the operator's account there, so only open mode may use them.
var vendorData = map[string]bool{
	"file_id": true, "file_ids": true, "vector_store_ids": true, "container_id": true,
	"skill_id": true, "tunnel_id": true, "comparison_response_id": true,
}

// lacksResult reports whether an item is a hosted tool's call whose result the vendor would look up by its id.
func lacksResult(e entry) bool {
	return (e.kind == "image_generation_call" || e.kind == "file_search_call") && e.id() != "" && e.Get("result").Or(e.Get("results")).Empty()
}

// findVendorData returns the first of vendorData at any depth of v, or "". One that holds an object is a schema's property.
func findVendorData(v rawjson.Value) (found string) {
	s := rawjson.NewScanner(v)
	var walk func() error
	walk = func() (err error) {
		switch s.Peek() {
		case rawjson.List:
			_, err = s.Array(walk)
		case rawjson.Map:
			_, err = s.Object(func(name []byte) error {
				if kind := s.Peek(); found == "" && kind != rawjson.None && kind != rawjson.Map && vendorData[strings.ToLower(string(name))] {
					found = string(name)
				}
				return walk()
			})
		default:
			_, err = s.Skip()
		}
		return err
	}
	_ = walk() // v is valid
	return found
}
