package history

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"toolgate/internal/chat"
)

func TestRememberedFingerprintsAreThoseWorkedOutAfresh(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var messages []chat.Message
	for range 500 {
		// A conversation goes on, or branches, with few enough words that beginnings repeat.
		messages = messages[:len(messages)-random.IntN(min(len(messages), 3)+1)]
		for range 1 + random.IntN(3) {
			say := [...]func(string) chat.Message{chat.User, chat.Assistant}[random.IntN(2)]
			messages = append(messages, say(fmt.Sprint(random.IntN(2))))
		}
		key, user := fmt.Sprint("key", random.IntN(2)), fmt.Sprint("user", random.IntN(2))
		for _, p := range prefixes(key, user, messages) {
			if want := fingerprint(key, user, messages[:p.end], messages[p.end]); p.fingerprint != want {
				t.Fatalf("the answer at %d of %d messages has the fingerprint %s, want %s", p.end, len(messages), p.fingerprint, want)
			}
		}
	}
}
