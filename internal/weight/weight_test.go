package weight

import (
	"bytes"
	"compress/zlib"
	"encoding/ascii85"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"toolgate/budgets"
	"toolgate/internal/chat"
)

const window = 200_000

func dataURL(mediaType, content string) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString([]byte(content))
}

func pngOf(width, height int) string {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height)))
	return dataURL("image/png", file.String())
}

func deflated(text string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func stream(dictionary, content string) string {
	return fmt.Sprintf("9 0 obj\n<<%s /Length %d>>\nstream\r\n%s\nendstream\nendobj\n", dictionary, len(content), content)
}

const page = "3 0 obj <</Type/Page /Parent 2 0 R>> endobj\n"

func pdfPart(objects ...string) string {
	file := "%PDF-1.7\n2 0 obj <</Type /Pages>> endobj\n" + strings.Join(objects, "") + "%%EOF"
	return fmt.Sprintf(`{"type":"file","file":{"file_data":%q}}`, dataURL("application/pdf", file))
}

func imagePart(url, detail string) string {
	return fmt.Sprintf(`{"type":"image_url","image_url":{"url":%q,"detail":%q}}`, url, detail)
}

func TestMediaAreBoundedByWhatTheyHold(t *testing.T) {
	const flate, link = "/Filter /FlateDecode", "https://example.com/a"
	words := strings.Repeat("word ", 4000)
	armoured := make([]byte, ascii85.MaxEncodedLen(len(deflated(words))))
	armoured = armoured[:ascii85.Encode(armoured, []byte(deflated(words)))]
	for name, c := range map[string]struct {
		model, part string
		want        int64 // but for the JSON around it
	}{
		"text":                  {"m", `{"type":"text","text":"` + words + `"}`, 20_000},
		"a small picture":       {"m", imagePart(pngOf(8, 8), "high"), 5000},
		"a large one":           {"m", imagePart(pngOf(3000, 3000), ""), 12_000},
		"with escapes":          {"m", strings.ReplaceAll(imagePart(pngOf(3000, 3000), ""), "/", `\/`), 12_000},
		"in low detail":         {"m", imagePart(link, "low"), 5000},
		"which Qwen ignores":    {"Qwen3-VL", imagePart(link, "low"), 16_384},
		"a link to a picture":   {"m", `{"type":"image_url","image_url":"` + link + `"}`, 16_384},
		"in its original size":  {"m", imagePart(link, "original"), 40_000},
		"for gpt-4o-mini":       {"gpt-4o-mini", imagePart(pngOf(8, 8), "auto"), 50_000},
		"a sound":               {"m", `{"type":"input_audio","input_audio":{"data":"` + words + `"}}`, 20_000},
		"a video":               {"m", `{"type":"video_url","video_url":{"url":"` + link + `"}}`, window},
		"a file's id":           {"m", `{"type":"file","file":{"file_id":"file-1"}}`, window},
		"a file as a picture":   {"m", imagePart(dataURL("application/zip", "PK"), "low"), window},
		"a plain page":          {"m", pdfPart(page, stream("", words)), 25_000},
		"a packed page":         {"m", pdfPart(page, stream(flate, deflated(words))), 25_000},
		"one after a title":     {"m", pdfPart(page, "4 0 obj <</Title (Upstream)>> endobj\n", stream(flate, deflated(words))), 25_000},
		"a page for 4o-mini":    {"gpt-4o-mini", pdfPart(page, stream("", words)), 70_000},
		"one packed twice":      {"m", pdfPart(page, stream("/Filter [/ASCII85Decode /FlateDecode]", string(armoured)+"~>")), 25_000},
		"a scan":                {"m", pdfPart(page, stream("/Subtype/Image /Width 9 /Filter/DCTDecode", words)), 5000},
		"pages that share text": {"m", pdfPart(page, page, page, stream(flate, deflated(words))), 75_000},
		"packed pages":          {"m", pdfPart(stream(flate, deflated(strings.Repeat(page, 90)))), window},
		"a bomb":                {"m", pdfPart(page, stream(flate, deflated(strings.Repeat(words, 500)))), window},
		"no pages":              {"m", pdfPart(), window},
		"another packing":       {"m", pdfPart(page, stream("/Filter /LZWDecode", "x")), window},
		"a hidden packing":      {"m", pdfPart(page, stream("/Filt#65r /FlateDecode", deflated(words))), window},
		"a damaged stream":      {"m", pdfPart(page, stream(flate, "x")), window},
		"an encrypted file":     {"m", pdfPart(page, "trailer <</Encrypt 5 0 R>>"), window},
	} {
		message, err := chat.ParseMessage([]byte(`{"role":"user","content":[` + c.part + `]}`))
		if err != nil {
			t.Fatal(name, err)
		}
		got := Of(budgets.Model{Name: c.model, ContextTokens: window}, []chat.Message{message})
		if got.Tokens < c.want || got.Tokens > min(c.want+1000, window) || got.Audio != (name == "a sound" || name == "a video") {
			t.Errorf("%s: the bound is %+v, want about %d", name, got, c.want)
		}
	}
}

func requestOf(t *testing.T, fields string, contents ...string) *chat.Request {
	t.Helper()
	request, err := chat.Parse([]byte(`{"model":"m",` + fields + `"messages":[{"role":"user","content":` +
		strings.Join(contents, `},{"role":"user","content":`) + `}]}`))
	if err != nil {
		t.Fatal(err)
	}
	return request
}

func TestAnHourInTheCacheIsForeseen(t *testing.T) {
	model := budgets.NewCatalogue(nil).Lookup("claude-opus-5")
	for ttl, want := range map[string]bool{`5m`: false, `1h`: true, `1\u0068`: true} {
		mark := `"cache_control":{"type":"ephemeral","ttl":"` + ttl + `"}`
		for _, request := range []*chat.Request{requestOf(t, mark+",", `"hi"`), requestOf(t, "", `[{"type":"text","text":"hi",`+mark+`}]`)} {
			if got := OfRequest(model, request).HourCache; got != want {
				t.Errorf("%s: got %v", request.AppendJSON(nil), got)
			}
		}
	}
}

func TestACountServesOnlyRequestsThatBeginWithItsOwn(t *testing.T) {
	var counts Counts
	model, long := budgets.Model{Name: "m"}, `"`+strings.Repeat("word ", 4000)+`"`
	counts.Remember(Digests("ann", model, requestOf(t, "", long))[0], 4000)
	const tools = `"tools":[{"type":"function","function":{"name":"f"}}],`
	for name, c := range map[string]struct {
		payer   string
		request *chat.Request
		want    int64
	}{
		"the next turn":    {"ann", requestOf(t, "", long, `"more"`), 4000 + int64(len(`{"role":"user","content":"more"}`))},
		"another key's":    {"bob", requestOf(t, "", long, `"more"`), 0},
		"with other tools": {"ann", requestOf(t, tools, long), 0},
		"an edited one":    {"ann", requestOf(t, "", `"first"`, long), 0},
	} {
		if got, _ := counts.Bound(model, c.request, Digests(c.payer, model, c.request)); got != c.want {
			t.Errorf("%s: the bound is %d, want %d", name, got, c.want)
		}
	}
}

func FuzzPDF(f *testing.F) {
	f.Add([]byte("%PDF-" + page + stream("/Filter /FlateDecode", deflated("text"))))
	f.Fuzz(func(t *testing.T, file []byte) {
		if tokens, ok := pdf(file, tiledTokens, window); ok && (tokens < tiledTokens || tokens > window) {
			t.Errorf("the bound is %d", tokens)
		}
	})
}
