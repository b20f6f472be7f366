package history

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// maxPrefixes bounds one lookup. Turns further back than this are not found.
const maxPrefixes = 2048

// A prefix is a conversation up to and including one of its answers.
type prefix struct {
	end         int // the answer's place among the messages
	fingerprint string
}

func newFingerprint(key, user string) hash.Hash {
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%d:%s%d:%s", len(key), key, len(user), user)
	return h
}

// add passes over the zero Message, which only keeps the place of one that does not count.
func add(h hash.Hash, m chat.Message) {
	if m.Role != "" {
		m.Canonical(h)
	}
}

func sum(h hash.Hash) string {
	var buf [sha256.Size]byte
	return hex.EncodeToString(h.Sum(buf[:0])[:20])
}

// prefixes hashes each message at most once, and none that follows the last answer.
func prefixes(key, user string, messages []chat.Message) []prefix {
	last := lastAnswer(messages)
	if last < 0 {
		return nil
	}
	found, beginnings := make([]prefix, 0, last/2+1), make([]beginning, 0, last/2+1)
	var sent rawjson.Hash
	for i, m := range messages[:last+1] {
		sent = sent.Add(m.Raw)
		if m.Role == "assistant" {
			found, beginnings = append(found, prefix{end: i}), append(beginnings, beginning{key, user, sent})
		}
	}
	h, next := newFingerprint(key, user), 0
	known := recall(h, beginnings, found)
	if known > 0 {
		next = found[known-1].end + 1
	}
	for n := known; n < len(found); n++ {
		for ; next <= found[n].end; next++ {
			add(h, messages[next])
		}
		found[n].fingerprint = sum(h)
		remember(beginnings[n], found[n].fingerprint, h)
	}
	return found[max(0, len(found)-maxPrefixes):]
}

func fingerprint(key, user string, messages []chat.Message, answer chat.Message) string {
	h := newFingerprint(key, user)
	for _, m := range messages {
		add(h, m)
	}
	answer.Canonical(h)
	return sum(h)
}

// answerPrint identifies an answer whatever came before it.
func answerPrint(answer chat.Message) string { return fingerprint("", "", nil, answer) }

func lastAnswer(messages []chat.Message) int {
	for i := len(messages) - 1; i >= 0; i-- {
		if messages[i].Role == "assistant" {
			return i
		}
	}
	return -1
}
