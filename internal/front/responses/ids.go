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

func responseOfRun(run string) string { return responsePrefix + strings.TrimPrefix(run, runPrefix) }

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
