package upstream

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/rawjson"
)

// OpenAI's limits, which are kept everywhere.
const (
	maxTools    = 128
	maxToolName = 64
)

// shedTools leaves out the proxy's last tools, but never a forced one, until the list is short enough.
func (p *plan) shedTools() {
	if len(p.Tools) <= maxTools || p.OwnTools == 0 {
		return
	}
	firstOwn, before := len(p.Tools)-p.OwnTools, len(p.Tools)
	p.Tools = slices.Clone(p.Tools)
	for i := before - 1; i >= firstOwn && len(p.Tools) > maxTools; i-- {
		if p.Tools[i].Name != p.ToolChoice.Name {
			p.Tools = slices.Delete(p.Tools, i, i+1)
		}
	}
	p.OwnTools = len(p.Tools) - firstOwn
	p.notice("A request may offer %d tools, so %d of the proxy's were left out.", maxTools, before-len(p.Tools))
}

func (p *plan) editOwnTools(edit func(chat.Tool) chat.Tool) {
	p.Tools = slices.Clone(p.Tools)
	for i := len(p.Tools) - p.OwnTools; i < len(p.Tools); i++ {
		p.Tools[i] = edit(p.Tools[i])
	}
}

// mapNames gives the proxy's tools names that every upstream accepts. With
// everywhere, it also maps names in the history that a model made up.
func (p *plan) mapNames(everywhere bool) {
	clients, own := p.Tools[:len(p.Tools)-p.OwnTools], p.Tools[len(p.Tools)-p.OwnTools:]
	if !everywhere && !slices.ContainsFunc(own, func(t chat.Tool) bool { return !validName(t.Name) }) {
		return
	}
	p.realNames = map[string]string{}
	rename := func(name string) string {
		if validName(name) || slices.ContainsFunc(clients, func(t chat.Tool) bool { return t.Name == name }) {
			return name
		}
		p.realNames[safeName(name)] = name
		return safeName(name)
	}
	p.editOwnTools(func(t chat.Tool) chat.Tool {
		name := rename(t.Name)
		return chat.Tool{Name: name, Raw: withFunctionField(t.Raw, "name", rawjson.Quote(name))}
	})
	if forced := p.ToolChoice.Name; forced != "" && rename(forced) != forced {
		p.Set("tool_choice", withFunctionField(p.Field("tool_choice"), "name", rawjson.Quote(rename(forced))))
	}
	p.editMessages(func(m chat.Message) chat.Message {
		calls := m.Calls()
		if !slices.ContainsFunc(calls, func(c chat.Call) bool { return !validName(c.Name) }) {
			return m
		}
		for i, call := range calls {
			calls[i].Name = rename(call.Name)
		}
		return m.WithCalls(calls)
	})
}

// realName undoes the mapping of a name that the model called, and mends a slip
// in it that leaves no doubt which tool it meant.
func (p *plan) realName(called string) string {
	if !p.offers(called) {
		bare, _, _ := strings.Cut(called, "<|") // a token of the chat template
		bare = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(bare), "functions."), "()")
		meant := slices.DeleteFunc(slices.Clone(p.Tools), func(t chat.Tool) bool { return !strings.EqualFold(t.Name, bare) })
		if len(meant) == 1 && bare != "" {
			called = meant[0].Name
		}
	}
	return cmp.Or(p.realNames[called], called)
}

func withFunctionField(v rawjson.Value, name string, value rawjson.Value) rawjson.Value {
	return v.With("function", v.Get("function").With(name, value))
}

func validName(name string) bool {
	return name != "" && len(name) <= maxToolName && !strings.ContainsFunc(name, chat.OddInName)
}

// safeName ends in a hash of the real name, so that it is unique and the same in every round.
func safeName(name string) string {
	stem := strings.Map(func(r rune) rune {
		if chat.OddInName(r) {
			return '_'
		}
		return r
	}, name)
	hash := sha256.Sum256([]byte(name))
	return stem[:min(len(stem), maxToolName-9)] + "_" + hex.EncodeToString(hash[:4])
}
