package front

import "testing"

func TestAFileNameCannotLeaveItsLink(t *testing.T) {
	got := markdownLink("a](http://x)\n<img>.png", "http://host)/f", true)
	if want := `![a\](http://x) \<img\>.png](http://host%29/f)`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
