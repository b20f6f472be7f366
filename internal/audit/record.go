package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"toolgate/internal/event"
	"toolgate/internal/rawjson"
	"toolgate/internal/secret"
)

const (
	formatVersion = 1

	maxText      = 8 << 10 // results, and any other text
	maxArguments = 2 << 20 // kept whole as a rule, so that nothing a tool was told is hidden
	maxLine      = 16 << 20

	timeLayout = "2006-01-02T15:04:05.000000Z"
)

// A record is a line on its way to the trail. All but its time and its link are
// encoded before the chain is locked.
type record struct {
	body []byte
	line []byte
}

var records = sync.Pool{New: func() any { return new(record) }}

func newRecord() *record { return records.Get().(*record) }

func (r *record) release() {
	if cap(r.body) <= 128<<10 {
		records.Put(r)
	}
}

// finish returns the whole line, with its newline.
func (r *record) finish(now time.Time, prev hash) []byte {
	line := now.UTC().AppendFormat(append(r.line[:0], `{"ts":"`...), timeLayout)
	line = append(append(line, '"'), r.body...)
	line = strconv.AppendInt(append(line, `,"v":`...), formatVersion, 10)
	line = hex.AppendEncode(append(line, `,"prev":"`...), prev[:])
	line = append(line, "\"}\n"...)
	r.line = line
	return line
}

func (r *record) name(name string) {
	if n := len(r.body); n == 0 || r.body[n-1] != '{' {
		r.body = append(r.body, ',')
	}
	r.body = append(append(append(r.body, '"'), name...), `":`...)
}

func (r *record) raw(name, value string) {
	r.name(name)
	r.body = append(r.body, value...)
}

func (r *record) int(name string, value int64) {
	r.name(name)
	r.body = strconv.AppendInt(r.body, value, 10)
}

func (r *record) float(name string, value float64) {
	r.name(name)
	r.body = strconv.AppendFloat(r.body, value, 'f', -1, 64)
}

func (r *record) text(name, value string) {
	r.name(name)
	r.body = appendString(r.body, value)
}

// appendString keeps <, > and & readable, and escapes whatever a reader might take for a line's end.
func appendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case ' ' <= r && r <= '~':
			dst = append(dst, byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ' || 0x7f <= r && r <= 0x9f || r == '\u2028' || r == '\u2029':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// digest stands in for a text that is cut or left out.
func (r *record) digest(name, value string) {
	sum := sha256.Sum256([]byte(value))
	r.int(name+"_bytes", int64(len(value)))
	r.text(name+"_sha256", hex.EncodeToString(sum[:]))
}

// An encoder masks and bounds every text in an event, whatever the event's type.
type encoder struct {
	masker  *secret.Masker
	content bool
}

func (enc encoder) encode(r *record, scope event.Scope, e event.Event) error {
	r.body = r.body[:0]
	r.text("event", e.Name())
	r.text("key", scope.Key)
	if scope.User != "" {
		enc.text(r, "user", scope.User)
	}
	enc.text(r, "request", scope.Request)
	enc.text(r, "session", scope.Session)
	if call, ok := e.(event.LLMCall); ok {
		enc.call(r, &call)
	} else if err := enc.members(r, e); err != nil {
		return err
	}
	if duration, ok := durationOf(e); ok {
		r.float("duration_ms", float64(duration.Microseconds())/1000)
	}
	return nil
}

func (enc encoder) members(r *record, e event.Event) error {
	object, err := json.Marshal(e)
	if err != nil {
		return fmt.Errorf("encoding the audit record %s: %w", e.Name(), err)
	}
	for name, value := range rawjson.Value(object).Members() {
		if value.Kind() == rawjson.String {
			enc.text(r, string(name), value.Text())
		} else {
			r.raw(string(name), string(value))
		}
	}
	return nil
}

func (enc encoder) text(r *record, name, value string) {
	value, _ = enc.masker.Mask(value)
	limit := maxText
	if name == "arguments" {
		limit = maxArguments
	}
	switch {
	case !enc.content && (name == "arguments" || name == "result" || name == "fault"):
		r.digest(name, value)
	case len(value) > limit:
		r.text(name, strings.ToValidUTF8(value[:limit], ""))
		r.digest(name, value)
	default:
		r.text(name, value)
	}
}

func durationOf(e event.Event) (time.Duration, bool) {
	switch e := e.(type) {
	case event.LLMCall:
		return e.Duration, true
	case event.ToolResult:
		return e.Duration, true
	case event.ToolTimeout:
		return e.Duration, true
	}
	return 0, false
}
