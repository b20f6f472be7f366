package main

import (
	"bufio"
	"fmt"
	"os"
	"slices"

	"toolgate/internal/config"
	"toolgate/internal/policy"
)

type policyCmd struct {
	Check policyCheckCmd `cmd:"" help:"Say what the policy would do with a shell command, without running it."`
}

type policyCheckCmd struct {
	configFlags
	Key     string  `placeholder:"NAME" help:"Judge as for this key of the config file. Default: the default profile."`
	Command *string `arg:"" optional:"" help:"The command, quoted as one argument. Default: each line of the input."`
}

func (policyCheckCmd) Help() string {
	return `Prints allow, ask or deny, a tab and the reason.

Examples:

  toolgate policy check 'git push --force'
  toolgate policy check --config toolgate.yaml --key team-a < commands.txt`
}

func (c *policyCheckCmd) Run() error {
	profile, err := c.profile()
	if err != nil {
		return err
	}
	rules, err := policy.New(profile.Policy)
	if err != nil {
		return &config.Error{Problem: err.Error()}
	}
	check := func(command string) {
		verdict := dryRun(rules, profile.Policy, command)
		fmt.Printf("%s\t%s\n", verdict.Decision, verdict.Reason)
	}
	if c.Command != nil {
		check(*c.Command)
		return nil
	}
	const maxLine = 1 << 20
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		check(lines.Text())
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading commands, one to a line of at most 1 MiB: %w", err)
	}
	return nil
}

func (c *policyCheckCmd) profile() (*config.Profile, error) {
	cfg, err := c.settings()
	if err != nil {
		return nil, err
	}
	if c.Key == "" {
		return cfg.Profile("default"), nil
	}
	i := slices.IndexFunc(cfg.Keys, func(key config.Key) bool { return key.Name == c.Key })
	if i < 0 {
		return nil, &config.Error{Place: "--key", Problem: fmt.Sprintf("is %q, which the config does not have; name one of its keys, and the file with --config", c.Key)}
	}
	return cfg.Keys[i].Profile, nil
}

// dryRun gives the gate's verdict on a call to run_bash, as far as that can be told without a session.
func dryRun(rules *policy.Policy, settings config.Policy, command string) policy.Verdict {
	found := rules.Inspect(command, "")
	var reason string
	switch {
	case found.Decision != policy.Allow:
		return found.Verdict
	case len(found.Empties) > 0:
		reason = fmt.Sprintf("it would empty %q, if that file has content", found.Empties[0])
	case slices.ContainsFunc(settings.ConfirmTools, func(name string) bool { return name == "run_bash" || name == "terminal" || name == "*" }):
		reason = "run_bash is always confirmed"
	case settings.Mode != "auto":
		reason = fmt.Sprintf("mode %s confirms run_bash", settings.Mode)
	default:
		return found.Verdict
	}
	return policy.Verdict{Decision: policy.Ask, Reason: reason}
}
