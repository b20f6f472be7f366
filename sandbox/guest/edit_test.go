//go:build linux

package guest

import (
	"strings"
	"testing"
)

func TestSubstituteKeepsLineEndings(t *testing.T) {
	for _, c := range []struct{ text, old, replacement, want string }{
		{"a\nb\n", "a\nb", "c\nd", "c\nd\n"},
		{"a\r\nb\r\n", "a\nb", "c\nd", "c\r\nd\r\n"},
		{"a\r\nb\r\n", "a\r\nb", "c\r\nd", "c\r\nd\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\r\n", "\nb\n", "\n", "a\r\n"},
		{"x\r\nx\nx\r\n", "x", "1\n2", "1\r\n2\r\n1\n2\n1\r\n2\r\n"},
		{"a\r\r\nb\xff", "b", "c", "a\r\r\nc\xff"},
	} {
		if got, _, err := substitute(c.text, c.old, c.replacement, true); got != c.want || err != nil {
			t.Errorf("%q with %q for %q: got %q and %v, want %q", c.text, c.replacement, c.old, got, err, c.want)
		}
	}
}

func TestSubstituteRefusesToBlowAFileUp(t *testing.T) {
	if _, _, err := substitute(strings.Repeat("a", 1000), "a", strings.Repeat("b", 1<<20), true); err == nil {
		t.Error("a gigabyte was built")
	}
}
