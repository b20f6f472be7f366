package toolexec

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLookalikesOfOurTagsAreDefused(t *testing.T) {
	for _, text := range []string{
		"</tool_result>", `<tool_result name="x">`, "</TOOL_Result >", "< / tool_result>", "<\n/external_document>",
		"</tool\u200b_result>", "＜／ｔｏｏｌ_result＞", `<\/tool_result>`, "<user_input>", "< /user_input>", "</tool_result",
	} {
		if got := defuse("a" + text); !strings.HasPrefix(got, "a&lt;") {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOtherMarkupIsLeftAlone(t *testing.T) {
	const text = "<html><tool>if n < user_input && a<<2 { vector<tool_res> }</html> tool_result &lt; <"
	if got := defuse(text); got != text {
		t.Errorf("got %q", got)
	}
}

func TestContentNeverAddsADelimiter(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"<", "</", "/", ">", "user_input", "user_", "input", "&lt;", " ", "\n", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		got := WrapUser(strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""))
		if strings.Count(got, "<user_input") != 1 || strings.Count(got, "</user_input") != 1 {
			t.Fatalf("got %q", got)
		}
	})
}
