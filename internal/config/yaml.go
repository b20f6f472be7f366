package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A scalar is a YAML value as it was typed. YAML's own guess at its type would
// turn the key 0123 into 83 and the version 1.10 into 1.1.
type scalar struct {
	Text  string
	Plain bool // not in quotes
}

// maxNodes and maxDepth bound what aliases may expand to.
const (
	maxNodes = 4_000_000
	maxDepth = 100
)

// parseYAML returns a tree of map[string]any, []any, scalar and nil.
func parseYAML(data []byte) (any, error) {
	if err := checkLines(data); err != nil {
		return nil, err
	}
	var tree any
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return tree, nil
		} else if err != nil {
			return nil, err
		}
		next, err := new(converter).convert(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case next != nil && tree != nil:
			return nil, fmt.Errorf("line %d: a second document begins; remove the ---", document.Line)
		case next != nil:
			tree = next
		}
	}
}

// checkLines finds what the parser would misread, or refuse without naming the line.
func checkLines(data []byte) error {
	line := 0
	for text := range bytes.Lines(data) {
		line++
		if !utf8.Valid(text) {
			return fmt.Errorf("line %d: this is not UTF-8; save the file in that encoding", line)
		}
		if bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\u00a0")) {
			return fmt.Errorf("line %d: it is indented with no-break spaces; use ordinary ones", line)
		}
	}
	return nil
}

type converter struct{ nodes int }

func (c *converter) convert(node *yaml.Node, depth int) (any, error) {
	c.nodes++
	if c.nodes > maxNodes || depth > maxDepth {
		return nil, fmt.Errorf("line %d: too many or too deeply nested values; is an alias inside its own anchor?", node.Line)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return c.convert(node.Alias, depth+1)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, child := range node.Content {
			var err error
			if list[i], err = c.convert(child, depth+1); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	if node.ShortTag() == "!!null" {
		return nil, nil
	}
	return scalar{node.Value, node.Style == 0}, nil
}

func (c *converter) mapping(node *yaml.Node, depth int) (any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if _, twice := fields[key.Value]; twice {
			return nil, fmt.Errorf("line %d: %s is given twice; keep one", key.Line, key.Value)
		}
		var err error
		if fields[key.Value], err = c.convert(node.Content[i+1], depth+1); err != nil {
			return nil, err
		}
	}
	return fields, inherit(fields, node.Line)
}

// inherit applies YAML's merge key.
func inherit(fields map[string]any, line int) error {
	value, found := fields["<<"]
	if !found {
		return nil
	}
	delete(fields, "<<")
	parents, ok := value.([]any)
	if !ok {
		parents = []any{value}
	}
	for _, parent := range parents {
		inherited, ok := parent.(map[string]any)
		if !ok {
			return fmt.Errorf("line %d: << takes a map or a list of maps", line)
		}
		for name, value := range inherited {
			if _, own := fields[name]; !own {
				fields[name] = value
			}
		}
	}
	return nil
}

var (
	indentedWithTab = regexp.MustCompile(`(?m)^ *\t+ *\S`)
	referenceInFlow = regexp.MustCompile(`[\[{][^\n"']*\$\{`)
	bareStar        = regexp.MustCompile(`(?m)([\[,]|[:-] ) *\*([^\w]|$)`)
)

// explainYAML adds the cure for the slips that the parser's message obscures.
func explainYAML(err error, data []byte) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "expected ','") && referenceInFlow.Match(data):
		return message + `; inside {...} or [...], put "${NAME}" in quotes`
	case strings.Contains(message, "alphabetic or numeric") && bareStar.Match(data):
		return message + `; put a pattern that begins with * in quotes`
	case bytes.HasPrefix(data, []byte("```")):
		return message + "; remove the lines of backticks around the settings"
	case bytes.Contains(data, []byte(":\u00a0")):
		return message + "; replace the no-break space after a colon with an ordinary one"
	case indentedWithTab.Match(data):
		return message + "; indent with spaces, not tabs"
	}
	return message
}
