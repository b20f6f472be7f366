package web

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
)

// readable turns a response's body into UTF-8 text.
func readable(body []byte, contentType string, page *url.URL) (string, error) {
	kind, _, _ := mime.ParseMediaType(cmp.Or(contentType, http.DetectContentType(body)))
	text := decode(body, contentType)
	switch {
	case kind == "text/html" || kind == "application/xhtml+xml":
		return markdown(text, page)
	case strings.HasPrefix(http.DetectContentType(body), "text/") && kind != "application/pdf", strings.HasPrefix(kind, "text/"):
		return text, nil
	}
	return "", fmt.Errorf("the content is %s, not text", cmp.Or(kind, "binary"))
}

// decode goes by the byte order mark, the header and the page's own
// declaration. Without any, UTF-8 is tried before the browsers' default.
func decode(body []byte, contentType string) string {
	encoding, name, certain := charset.DetermineEncoding(body, contentType)
	if !certain && name == "windows-1252" && utf8.Valid(body) {
		return string(body)
	}
	if decoded, err := encoding.NewDecoder().Bytes(body); err == nil {
		body = decoded
	}
	return strings.TrimPrefix(strings.ToValidUTF8(string(body), "\uFFFD"), "\uFEFF")
}

// cut keeps at most maxBody bytes, and does not end within a UTF-8 character.
func cut(body []byte) []byte {
	if len(body) <= maxBody {
		return body
	}
	end := maxBody
	for end > maxBody-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	return body[:end]
}

func markdown(source string, page *url.URL) (string, error) {
	document, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return "", fmt.Errorf("the page's HTML cannot be read: %w", err)
	}
	p := pruner{room: maxNodes}
	p.prune(document, 0)
	text, err := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal)),
	)).ConvertNode(document, converter.WithDomain(page.Redacted()))
	if err != nil {
		return "", fmt.Errorf("the page's HTML cannot be read: %w", err)
	}
	if p.cut {
		text = append(text, "\n\n[Parts of this very large page were left out.]"...)
	}
	return string(text), nil
}

// Bounds on a page's shape, which keep its Markdown in proportion to its size.
const (
	maxNodes   = 20_000
	maxColumns = 40
	maxIndent  = 8 // lists, quotes and tables inside one another
)

// A pruner takes out of a page what a reader would not see, and what is past the bounds.
type pruner struct {
	room int
	cut  bool
}

func (p *pruner) prune(node *html.Node, indent int) {
	node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool {
		return a.Key == "colspan" || a.Key == "rowspan" || strings.HasPrefix(a.Val, "data:") || len(a.Val) > maxURL
	})
	switch node.DataAtom {
	case atom.Blockquote, atom.Ul, atom.Ol, atom.Table:
		indent++
		if indent > maxIndent {
			node.DataAtom, node.Data = atom.Div, "div"
		}
	}
	columns := 0
	for _, child := range slices.Collect(node.ChildNodes()) {
		if child.DataAtom == atom.Td || child.DataAtom == atom.Th {
			columns++
		}
		switch {
		case unseen(child):
			node.RemoveChild(child)
		case p.room == 0 || columns > maxColumns:
			node.RemoveChild(child)
			p.cut = true
		default:
			p.room--
			p.prune(child, indent)
		}
	}
}

func unseen(node *html.Node) bool {
	switch node.DataAtom {
	case atom.Script, atom.Style, atom.Template, atom.Svg:
		return true
	}
	return node.Type == html.CommentNode || slices.ContainsFunc(node.Attr, func(a html.Attribute) bool { return a.Key == "hidden" })
}
