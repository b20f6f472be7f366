package policy

import (
	"cmp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parameter returns a parameter's value, or the several of "$@" and "${array[@]}".
func (s *shell) parameter(p *syntax.ParamExp) []string {
	if p.Param == nil || p.Excl || p.Length || p.Slice != nil || p.Repl != nil {
		return []string{s.scan(p)}
	}
	if p.Index != nil {
		if index, ok := p.Index.(*syntax.Word); ok && index.Lit() == "@" && p.Exp == nil {
			return strings.Split(s.variable(p.Param.Value), "\n")
		}
		return []string{s.scan(p)}
	}
	if name := p.Param.Value; (name == "@" || name == "*") && p.Exp == nil && len(s.params) > 0 {
		return s.params[1:]
	}
	value := s.variable(p.Param.Value)
	if p.Exp == nil {
		return []string{value}
	}
	operand := s.text(p.Exp.Word)
	switch p.Exp.Op {
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return []string{value}
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if value == unknown || value == "" {
			return []string{operand}
		}
		return []string{value}
	}
	return []string{cmp.Or(origin(value), unknown)}
}

func (s *shell) variable(name string) string {
	if value, ok := s.vars[name]; ok {
		return value
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 0 && n < len(s.params) {
		return s.params[n]
	}
	if name == "PWD" {
		return s.dir
	}
	return unknown
}

func (s *shell) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		switch {
		case a.Name == nil: // an option, or a quoted NAME=value
			if name, value, ok := strings.Cut(s.text(a.Value), "="); ok {
				s.setVar(name, value)
			}
		case a.Index != nil || a.Array != nil && a.Append:
			s.setVar(a.Name.Value, s.scan(a))
		case a.Array != nil:
			s.setVar(a.Name.Value, s.array(a.Array))
		case a.Append:
			s.setVar(a.Name.Value, s.variable(a.Name.Value)+s.text(a.Value))
		case !a.Naked:
			s.setVar(a.Name.Value, s.text(a.Value))
		}
	}
}

// array returns an array's elements, one to a line.
func (s *shell) array(array *syntax.ArrayExpr) string {
	var words []*syntax.Word
	for _, element := range array.Elems {
		if element.Index != nil || element.Value == nil {
			return s.scan(array)
		}
		words = append(words, element.Value)
	}
	return strings.Join(s.fields(words), "\n")
}

func (s *shell) setVar(name, value string) {
	if name == "PATH" && s.policy.strict && !s.policy.lifts(command{name: "PATH"}) {
		s.note(deny("the strict policy does not allow setting PATH"))
	}
	s.spend(len(value))
	s.vars[name] = value
}
