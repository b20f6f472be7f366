// Package toolexec stands between a model's tool calls and the tools.
//
// A [Catalogue] holds every tool. A profile selects a [Set] of them, which is
// what a request offers the model. An [Executor] makes one run's calls: each
// is validated, judged by the gate, recorded, run under a time limit, and its
// result masked, cut and delimited. Calls from sandboxed code take the same way.
package toolexec

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"toolgate/internal/config"
	"toolgate/internal/tool"
	"toolgate/toolexec/internal/schema"
)

// maxSets bounds the cache of sets, which reloads would otherwise grow for ever.
const maxSets = 4096

// Catalogue is all the tools that the proxy has. It is safe for concurrent use.
type Catalogue struct {
	fixed []*entry
	feeds []tool.Feed

	mu      sync.Mutex
	version uint64   // of the feeds, when entries and sets were made
	entries []*entry // the fixed tools, then the feeds'
	sets    map[*config.Profile]*Set
}

// entry is a tool, ready to be offered and called.
type entry struct {
	tool.Tool
	schema     *schema.Schema
	definition []byte
}

// NewCatalogue offers tools in the order given, and those of feeds after them.
func NewCatalogue(tools []tool.Tool, feeds ...tool.Feed) (*Catalogue, error) {
	c := &Catalogue{feeds: feeds, sets: map[*config.Profile]*Set{}}
	for _, t := range tools {
		if c.knows(t.Name) {
			return nil, fmt.Errorf("the name %q is taken by another tool or toolset; choose another", t.Name)
		}
		compiled, err := schema.Compile(t.Parameters, t.MaxBytes)
		if err != nil {
			return nil, fmt.Errorf("the parameters of tool %s are not a JSON Schema: %w", t.Name, err)
		}
		c.fixed = append(c.fixed, &entry{t, compiled, define(t)})
	}
	for _, feed := range feeds {
		if name := feed.Toolset(); slices.ContainsFunc(c.fixed, answersTo(name)) {
			return nil, fmt.Errorf("the name %q is taken by another tool or toolset; choose another", name)
		}
	}
	c.entries = c.fixed
	return c, nil
}

// Check reports a name in the profile that is neither a tool nor a toolset.
// Any name that a feed could bring is accepted, since the feed may be down.
func (c *Catalogue) Check(profile *config.Profile) error {
	if len(profile.Tools) > 0 && !slices.ContainsFunc(profile.Tools, adds) {
		return fmt.Errorf("tools only takes out, and a list replaces the one it inherits; also name what to offer, as in [terminal, code, files, %s]", profile.Tools[0])
	}
	for _, name := range profile.Tools {
		name = strings.TrimPrefix(name, "-")
		if !c.mayKnow(name) {
			return c.unknown("tools", name)
		}
	}
	for _, name := range profile.Policy.ConfirmTools {
		if !c.mayKnow(name) {
			return c.unknown("policy.confirm_tools", name)
		}
	}
	for name := range profile.ToolOverrides {
		if !slices.ContainsFunc(c.fixed, func(e *entry) bool { return e.Name == name }) && !c.mayBeFed(name) {
			return fmt.Errorf("tool_overrides names %q, which is not a tool; the tools are %s", name, strings.Join(names(c.fixed), ", "))
		}
	}
	return nil
}

func (c *Catalogue) knows(name string) bool {
	return slices.ContainsFunc(c.fixed, answersTo(name)) ||
		slices.ContainsFunc(c.feeds, func(f tool.Feed) bool { return f.Toolset() == name })
}

func (c *Catalogue) mayBeFed(name string) bool {
	return slices.ContainsFunc(c.feeds, func(f tool.Feed) bool { return strings.HasPrefix(name, f.Toolset()+"_") })
}

func (c *Catalogue) mayKnow(name string) bool { return c.knows(name) || c.mayBeFed(name) }

func (c *Catalogue) unknown(setting, name string) error {
	var toolsets []string
	for _, e := range c.fixed {
		toolsets = append(toolsets, e.Toolset)
	}
	for _, feed := range c.feeds {
		toolsets = append(toolsets, feed.Toolset())
	}
	return fmt.Errorf("%s names %q, which is neither a toolset (%s) nor a tool (%s)",
		setting, name, strings.Join(slices.Compact(toolsets), ", "), strings.Join(names(c.fixed), ", "))
}

func (c *Catalogue) setOf(profile *config.Profile) (*Set, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refresh()
	if set := c.sets[profile]; set != nil {
		return set, nil
	}
	set, err := newSet(profile, c.entries)
	if err != nil {
		return nil, err
	}
	if len(c.sets) >= maxSets {
		clear(c.sets)
	}
	c.sets[profile] = set
	return set, nil
}

// refresh takes in what the feeds offer now. Of two tools with one name, the first stays.
func (c *Catalogue) refresh() {
	var version uint64
	for _, feed := range c.feeds {
		_, v := feed.Tools()
		version += v
	}
	if version == c.version {
		return
	}
	c.version, c.entries = version, slices.Clone(c.fixed)
	clear(c.sets)
	for _, feed := range c.feeds {
		tools, _ := feed.Tools()
		for _, t := range tools {
			if !slices.ContainsFunc(c.entries, func(e *entry) bool { return e.Name == t.Name }) {
				c.entries = append(c.entries, fed(t))
			}
		}
	}
}

// fed makes an entry of a feed's tool. If its schema is beyond us (a pattern
// with look-ahead, say), any object passes, and the tool's server judges it.
func fed(t tool.Tool) *entry {
	compiled, err := schema.Compile(t.Parameters, t.MaxBytes)
	if err != nil {
		compiled, _ = schema.Compile(`{"type":"object"}`, t.MaxBytes)
	}
	return &entry{t, compiled, define(t)}
}
