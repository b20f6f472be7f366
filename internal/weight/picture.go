package weight

import (
	"image"
	_ "image/gif" // for their sizes
	_ "image/jpeg"
	_ "image/png"
	"regexp"
	"strings"

	"toolgate/internal/rawjson"
)

// Vendors either scale a picture into a fixed number of tiles, or count it by its area.
const (
	tiledTokens    = 5000   // the most that tiles come to, and Claude's largest picture
	pixelsPerToken = 750    // Claude's rate, which is a little above that of 28-pixel patches
	unseenTokens   = 16_384 // Qwen's largest picture
	originalTokens = 40_000 // OpenAI's largest, for "detail": "original"

	// gpt-4o-mini counts a picture at some thirty times the usual number of tokens.
	miniTokens    = 50_000
	miniLowTokens = 2900
)

// byArea matches models that keep a picture's size, whatever detail is asked for.
var byArea = regexp.MustCompile(`(?i)qwen|glm|kimi|[-_]vl\b`)

func isMini(model string) bool { return strings.Contains(model, "gpt-4o-mini") }

// pagePicture bounds the picture that a vendor makes of a PDF's page.
func pagePicture(model string) int64 {
	if isMini(model) {
		return miniTokens
	}
	return tiledTokens
}

func picture(model string, url rawjson.Value, detail string) int64 {
	low := detail == "low" && !byArea.MatchString(model)
	switch mini := isMini(model); {
	case mini && low:
		return miniLowTokens
	case mini:
		return miniTokens
	case low:
		return tiledTokens
	}
	_, content := inline(url)
	size, _, err := image.DecodeConfig(content)
	switch {
	case err == nil:
		return min(max(int64(size.Width)*int64(size.Height)/pixelsPerToken, tiledTokens), originalTokens)
	case detail == "original":
		return originalTokens
	}
	return unseenTokens
}
