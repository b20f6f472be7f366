// Package policy gives verdicts on shell commands, file paths and network
// addresses. Its functions are pure: they run, open and dial nothing.
//
// The sandbox is the boundary and policy is the second line. It catches what a
// model writes when it blunders or obeys a planted order, and it cannot see
// into the programs that a command starts.
package policy

import (
	"errors"
	"fmt"

	"toolgate/internal/config"
)

// A Decision says whether something may go ahead.
type Decision string

// The decisions, from the mildest to the sternest. No approval lifts Deny.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// A Verdict is a decision, with a reason that both a model and a person can
// act on. The zero Verdict is no decision: only Allow lets something go ahead.
type Verdict struct {
	Decision Decision
	Reason   string
}

var allowed = Verdict{Allow, "no rule applies"}

func ask(format string, args ...any) Verdict  { return Verdict{Ask, fmt.Sprintf(format, args...)} }
func deny(format string, args ...any) Verdict { return Verdict{Deny, fmt.Sprintf(format, args...)} }

// sterner returns the sterner verdict, or v if they are alike.
func (v Verdict) sterner(other Verdict) Verdict {
	if v.Decision != Deny && other.Decision != Allow && other.Decision != v.Decision {
		return other
	}
	return v
}

// A Policy is one profile's rules. It is safe for concurrent use.
type Policy struct {
	strict                    bool
	denied, confirmed, lifted []commandRule
	paths                     []pathRule
	egress                    []hostRule
	private                   []privateRule
}

// New compiles the settings. Its error names every rule that it cannot read.
func New(c config.Policy) (*Policy, error) {
	var errs []error
	p := &Policy{
		strict:    c.Shell == "strict",
		denied:    compile(&errs, "deny_commands", c.DenyCommands, parseCommandRule),
		confirmed: compile(&errs, "confirm_commands", c.ConfirmCommands, parseCommandRule),
		lifted:    compile(&errs, "allow_commands", c.AllowCommands, parseCommandRule),
		paths:     compile(&errs, "deny_paths", c.DenyPaths, parsePathRule),
		egress:    compile(&errs, "egress", c.Egress, parseHostRule),
		private:   compile(&errs, "web_allow_private", c.WebAllowPrivate, parsePrivateRule),
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return p, nil
}

func compile[Rule any](errs *[]error, setting string, texts []string, parse func(string) (Rule, error)) []Rule {
	var rules []Rule
	for _, text := range texts {
		rule, err := parse(text)
		if err != nil {
			*errs = append(*errs, fmt.Errorf("policy.%s has %q; %w", setting, text, err))
		}
		rules = append(rules, rule)
	}
	return rules
}
