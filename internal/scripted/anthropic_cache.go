package scripted

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// Anthropic's rules for its prompt cache.
const (
	maxCacheMarks  = 4
	cacheLookBack  = 20 // blocks, counting the marked one
	minCacheTokens = 1024
)

// A prompt is a Messages request as the model reads it: tools, system text and messages, block by block.
type prompt struct {
	gjson.Result
	betas  string
	blocks []promptBlock
	said   digest // of all the blocks but thinking
}

type promptBlock struct {
	gjson.Result
	path   string
	mark   gjson.Result // its cache_control
	prefix digest       // of the prompt up to its end
	tokens int          // likewise
	after  digest       // what was said before it
}

type digest [sha256.Size]byte

func (d digest) then(text string) digest { return sha256.Sum256(append(d[:], text...)) }

// sign binds thinking to its own words and to all that was said before it.
func sign(thinking string, said digest) string {
	return fmt.Sprintf("%.8x.%.8x", digest{}.then(thinking), said)
}

func readPrompt(wire []byte, header http.Header) *prompt {
	p := &prompt{Result: gjson.ParseBytes(wire), betas: strings.Join(header.Values("Anthropic-Beta"), ",")}
	prefix, tokens := digest{}.then(p.Get("model").Str), 0
	p.said = prefix
	add := func(path, role string, blocks []gjson.Result) {
		for i, b := range blocks {
			fields, _ := b.Value().(object)
			delete(fields, "cache_control")
			content, _ := json.Marshal(fields)
			prefix, tokens = prefix.then(role+string(content)), tokens+min(len(content)/4, maxTokensOf(b))
			p.blocks = append(p.blocks, promptBlock{b, fmt.Sprintf("%s.%d", path, i), b.Get("cache_control"), prefix, tokens, p.said})
			if !isThinking(b) {
				p.said = p.said.then(role + string(content))
			}
		}
	}
	add("tools", "", p.Get("tools").Array())
	add("system", "", blocksIn(p.Get("system")))
	// A change of these keeps the tools and the system text in the cache, but not the messages.
	prefix = prefix.then(p.Get("tool_choice").Raw + p.Get("thinking.type").Raw + p.Get("thinking.budget_tokens").Raw)
	for i, m := range p.Get("messages").Array() {
		add(fmt.Sprintf("messages.%d.content", i), m.Get("role").Str, blocksIn(m.Get("content")))
	}
	if automatic := p.Get("cache_control"); automatic.IsObject() && len(p.blocks) > 0 {
		p.blocks[len(p.blocks)-1].mark = automatic
	}
	return p
}

func maxTokensOf(block gjson.Result) int {
	if block.Get("type").Str == "image" {
		return 1600
	}
	return len(block.Raw)
}

func isThinking(block gjson.Result) bool { return strings.HasSuffix(block.Get("type").Str, "thinking") }

// blocksIn reads content, of which a string is one block of text.
func blocksIn(content gjson.Result) []gjson.Result {
	if content.Type == gjson.String {
		return []gjson.Result{gjson.Parse(`{"type":"text","text":` + content.Raw + `}`)}
	}
	return content.Array()
}

func (p *prompt) tokens() int { return p.blocks[len(p.blocks)-1].tokens }

// A promptCache holds the prefixes that ended at a mark. They do not expire.
type promptCache struct {
	mu      sync.Mutex
	entries map[digest]bool
}

// use reads the longest prefix that is within reach of a mark, and writes the rest up to the last mark.
func (c *promptCache) use(p *prompt) (read, written int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[digest]bool{}
	}
	var marked []promptBlock
	for i, b := range p.blocks {
		if !b.mark.IsObject() || b.tokens < minCacheTokens {
			continue
		}
		marked = append(marked, b)
		for _, near := range p.blocks[max(0, i+1-cacheLookBack) : i+1] {
			if c.entries[near.prefix] {
				read = max(read, near.tokens)
			}
		}
	}
	for _, b := range marked {
		c.entries[b.prefix], written = true, b.tokens-read
	}
	return read, written
}
