package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/tool"
)

const (
	maxTools      = 512
	maxDefinition = 64 << 10
)

// The SDK reports these two failures of its own in the form of a server's error.
var (
	errClosing  = &jsonrpc.Error{Code: -32004}
	errRejected = &jsonrpc.Error{Code: -32005}
)

// list returns the server's tools by name, so that requests stay byte-stable
// however the server orders them.
func (s *Server) list(l *link) ([]tool.Tool, error) {
	if offers := l.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(l.ctx, connectTimeout)
	defer cancel()
	var tools []tool.Tool
	for listed, err := range l.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		t := s.adopt(listed)
		if len(t.Name)+len(t.Description)+len(t.Parameters) > maxDefinition {
			s.log.Warn("left out a tool whose definition is too long", "tool", fmt.Sprintf("%.100s", t.Name), "limit", maxDefinition)
			continue
		}
		if len(tools) == maxTools {
			s.log.Warn("left out the tools past the limit", "limit", maxTools)
			break
		}
		tools = append(tools, t)
	}
	slices.SortFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return tools, nil
}

func (s *Server) adopt(listed *sdk.Tool) tool.Tool {
	t := tool.Tool{
		Name:        s.config.Name + "_" + listed.Name,
		Toolset:     s.config.Name,
		Description: listed.Description,
		Parameters:  parameters(listed.InputSchema),
		Effect:      tool.Act,
	}
	if listed.Annotations != nil && listed.Annotations.ReadOnlyHint {
		t.Effect = tool.Fetch
	}
	t.Run = func(ctx context.Context, env *tool.Env, args json.RawMessage) (tool.Result, error) {
		result, err := s.call(ctx, listed.Name, args)
		if err != nil {
			return tool.Result{}, err
		}
		return convert(ctx, env, t.Name, result)
	}
	return t
}

// parameters returns a schema that has what every upstream demands of one.
func parameters(input any) string {
	schema, _ := input.(map[string]any)
	whole := map[string]any{"type": "object", "properties": map[string]any{}}
	for key, value := range schema {
		if value != nil {
			whole[key] = value
		}
	}
	data, _ := json.Marshal(whole) // it came from JSON
	return string(data)
}

// call never tries twice: a call that broke off may have had its effect.
func (s *Server) call(ctx context.Context, name string, args json.RawMessage) (*sdk.CallToolResult, error) {
	l, err := s.connection(ctx)
	if err != nil {
		return nil, err
	}
	result, err := l.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: args})
	if err == nil || ctx.Err() != nil {
		return result, err
	}
	answer, answered := errors.AsType[*jsonrpc.Error](err)
	if !answered || errors.Is(err, errClosing) || errors.Is(err, errRejected) {
		l.retire(err)
	}
	if answered && !errors.Is(answer, errClosing) && !errors.Is(answer, errRejected) {
		return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: answer.Message}}}, nil
	}
	// The cause may hold the server's URL, so it is for the log alone.
	return nil, fmt.Errorf("the connection to MCP server %s broke, and the call may or may not have had its effect; the next call gets a new connection", s.config.Name)
}

func convert(ctx context.Context, env *tool.Env, name string, from *sdk.CallToolResult) (tool.Result, error) {
	result := tool.Result{Source: tool.Source{Kind: tool.FromTool, Name: name}}
	var parts []string
	for _, content := range from.Content {
		text, mediaType, data := unpack(content)
		if data != nil {
			var err error
			if text, err = env.SaveBinary(ctx, name, mediaType, data); err != nil {
				return tool.Result{}, err
			}
			env.ShowPicture(ctx, &result, mediaType, data)
		}
		parts = append(parts, text)
	}
	if from.StructuredContent != nil {
		var data strings.Builder
		encoder := json.NewEncoder(&data)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(from.StructuredContent) // it came from JSON
		if !slices.ContainsFunc(parts, func(text string) bool { return repeats(text, valueOf(data.String())) }) {
			parts = append(parts, strings.TrimSpace(data.String()))
		}
	}
	result.Text = strings.Join(parts, "\n")
	if from.IsError {
		result.Outcome, result.Text = tool.Failed, "Error: "+result.Text
	}
	return result, nil
}

// repeats reports whether a text holds the structured content already. Servers
// are asked to send both, and some wrap a plain value in an object of one field.
func repeats(text string, data any) bool {
	same := func(other any) bool {
		return other != nil && reflect.DeepEqual(other, valueOf(text)) || other == any(text)
	}
	fields, _ := data.(map[string]any)
	return same(data) || len(fields) == 1 && slices.ContainsFunc(slices.Collect(maps.Values(fields)), same)
}

// valueOf returns nil for what is not JSON.
func valueOf(text string) (value any) {
	_ = json.Unmarshal([]byte(text), &value)
	return value
}

// unpack returns content either as text, or as data that is not nil.
func unpack(content sdk.Content) (text, mediaType string, data []byte) {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text, "", nil
	case *sdk.ImageContent:
		return "", c.MIMEType, c.Data
	case *sdk.AudioContent:
		return "", c.MIMEType, c.Data
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("Resource %s: %s %s", c.Name, c.URI, c.Description)), "", nil
	case *sdk.EmbeddedResource:
		if c.Resource != nil {
			return c.Resource.Text, c.Resource.MIMEType, c.Resource.Blob
		}
	}
	return "(content of a kind that cannot be shown)", "", nil
}
