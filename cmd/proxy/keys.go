package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"toolgate/internal/account"
	"toolgate/internal/admin/adminclient"
)

// adminFlags is embedded in each command that calls a running proxy's admin API.
type adminFlags struct {
	dataFlags
	AdminURL string `placeholder:"URL" help:"Its admin listener, if not admin.listen on this machine."`
}

func (f adminFlags) client() (*adminclient.Client, error) {
	cfg, err := f.settings()
	if err != nil {
		return nil, err
	}
	return adminclient.New(cfg, f.AdminURL)
}

type keysCmd struct {
	adminFlags
	Create keysCreateCmd `cmd:"" help:"Make a key, and print its secret this once."`
	List   keysListCmd   `cmd:"" help:"List the keys and what they have spent."`
	Update keysUpdateCmd `cmd:"" help:"Change a key's settings."`
	Rotate keysRotateCmd `cmd:"" help:"Give a key a new secret. Its spend stays."`
	Credit keysCreditCmd `cmd:"" help:"Give a key room in its budgets' current windows, on record."`
	Revoke keysRevokeCmd `cmd:"" help:"Remove a key."`
}

func (keysCmd) Help() string {
	return `Changes reach every replica within two seconds. Keys from the config file can only be listed. For another machine, give --admin-url and set TOOLGATE_ADMIN__TOKEN.

Examples:

  toolgate keys create team-a --budget usd=20/day --budget usd=1/day/user
  toolgate keys list
  toolgate keys update team-a --profile chat --expires-at 2027-06-30
  toolgate keys rotate team-a
  toolgate keys revoke team-a`
}

// ProvideClient hands the subcommands their client.
func (c *keysCmd) ProvideClient() (*adminclient.Client, error) { return c.client() }

// keyFields are the settings of a key.
type keyFields struct {
	Name      string            `arg:"" help:"The key's name."`
	Profile   string            `placeholder:"NAME" help:"The profile that it starts from."`
	Budget    []budgetFlag      `placeholder:"UNIT=AMOUNT/PERIOD[/user]" help:"A budget in usd, tokens or requests. Those given replace all that it had."`
	Team      string            `placeholder:"NAME" help:"The team whose budgets it shares."`
	Label     map[string]string `placeholder:"NAME=VALUE" mapsep:"none" help:"A label to sum its spend by."`
	Models    []string          `placeholder:"PATTERN" help:"The models that it may use."`
	Tools     []string          `placeholder:"NAME" help:"Its toolsets and tools."`
	ExpiresAt string            `placeholder:"DATE" help:"The UTC day or time at which it stops working."`
	Fields    fieldsFlag        `placeholder:"JSON" help:"Any other fields of a key. null takes one back to the profile's."`
}

func (k keyFields) body() map[string]any {
	body := map[string]any{}
	maps.Copy(body, k.Fields)
	set := func(name string, value any, given bool) {
		if given {
			body[name] = value
		}
	}
	set("name", k.Name, true)
	set("profile", k.Profile, k.Profile != "")
	set("budgets", k.Budget, len(k.Budget) > 0)
	set("team", k.Team, k.Team != "")
	set("labels", k.Label, len(k.Label) > 0)
	set("models", k.Models, len(k.Models) > 0)
	set("tools", k.Tools, len(k.Tools) > 0)
	set("expires_at", k.ExpiresAt, k.ExpiresAt != "")
	return body
}

type budgetFlag struct{ fields map[string]any }

var budgetSyntax = regexp.MustCompile(`^(usd|tokens|requests)=([^/]+)/(\w+)(?:/(user))?$`)

func (b *budgetFlag) UnmarshalText(text []byte) error {
	if match := budgetSyntax.FindStringSubmatch(string(text)); match != nil {
		if amount, err := strconv.ParseFloat(match[2], 64); err == nil {
			b.fields = map[string]any{match[1]: amount, "per": match[3], "each": match[4]}
			return nil
		}
	}
	return fmt.Errorf("%q is not a budget such as usd=20/day, requests=60/minute or tokens=100000/day/user", text)
}

func (b budgetFlag) MarshalJSON() ([]byte, error) { return json.Marshal(b.fields) }

type fieldsFlag map[string]any

func (f *fieldsFlag) UnmarshalText(text []byte) error {
	return json.Unmarshal(text, (*map[string]any)(f))
}

type keysCreateCmd struct{ keyFields }

func (keysCreateCmd) Help() string {
	return `The secret alone goes to standard output. An open proxy's first key closes it for good.

Examples:

  KEY=$(toolgate keys create ci --budget usd=5/day --models 'gpt-*')
  toolgate keys create etl --team data --label cost_centre=4410
  toolgate keys create support --profile chat --fields '{"limits": {"iterations": 10}}'`
}

func (c keysCreateCmd) Run(ctx context.Context, client *adminclient.Client) error {
	return printSecret(client.CreateKey(ctx, c.body()))
}

func printSecret(key adminclient.Key, err error) error {
	if err != nil || key.Secret == "" {
		return err
	}
	fmt.Fprintf(os.Stderr, "The secret of %s, which cannot be shown again:\n", key.Name)
	_, err = fmt.Println(key.Secret)
	return err
}

type keysListCmd struct {
	JSON bool `help:"Print JSON."`
}

func (c keysListCmd) Run(ctx context.Context, client *adminclient.Client) error {
	keys, err := client.Keys(ctx)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return json.NewEncoder(os.Stdout).Encode(keys)
	}
	return printKeys(keys...)
}

func printKeys(keys ...adminclient.Key) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NAME\tSOURCE\tPROFILE\tSTATE\tBUDGETS")
	for _, key := range keys {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", key.Name, key.Source, key.Profile, keyState(key), keyBudgets(key))
	}
	return w.Flush()
}

func keyState(key adminclient.Key) string {
	switch {
	case key.Problem != "":
		return "unusable: " + key.Problem
	case key.Paused:
		return "paused"
	case key.ExpiresAt.IsZero():
		return "active"
	case key.ExpiresAt.After(time.Now()):
		return "active until " + key.ExpiresAt.Format(time.DateOnly)
	}
	return "expired"
}

func keyBudgets(key adminclient.Key) string {
	text := describeBudgets(key.Budgets)
	if key.Team != "" {
		text += "; in the team " + key.Team
	}
	return text
}

func describeBudgets(balances []account.Balance) string {
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	var budgets []string
	for _, b := range balances {
		allowance := fmt.Sprintf("%s %s/%s", number(b.Limit), b.Unit, b.Per)
		if b.Each == "" {
			budgets = append(budgets, number(b.Spent)+" of "+allowance)
		} else {
			budgets = append(budgets, allowance+"/"+b.Each)
		}
	}
	return cmp.Or(strings.Join(budgets, ", "), "none")
}

type keysUpdateCmd struct{ keyFields }

func (keysUpdateCmd) Help() string {
	return `Examples:

  toolgate keys update ci --budget usd=10/day
  toolgate keys update ci --fields '{"expires_at": null, "policy": {"shell": "strict"}}'`
}

func (c keysUpdateCmd) Run(ctx context.Context, client *adminclient.Client) error {
	key, err := client.UpdateKey(ctx, c.Name, c.body())
	if err != nil {
		return err
	}
	return printKeys(key)
}

type keysRotateCmd struct {
	Name string `arg:"" help:"The key's name."`
}

func (c keysRotateCmd) Run(ctx context.Context, client *adminclient.Client) error {
	return printSecret(client.RotateKey(ctx, c.Name))
}

type keysCreditCmd struct {
	Name   string  `arg:"" help:"The key's name."`
	USD    float64 `name:"usd" placeholder:"AMOUNT" xor:"amount" required:"" help:"Dollars for its budgets in usd."`
	Tokens int64   `placeholder:"N" xor:"amount" required:"" help:"Tokens for its budgets in tokens."`
	User   *string `placeholder:"NAME" help:"Credit this end user's budgets, not the whole key's."`
	Reason string  `placeholder:"TEXT" help:"Why, for the record."`
}

func (keysCreditCmd) Help() string {
	return `What was spent stays on record. The budgets of the key's teams are not raised.

Examples:

  toolgate keys credit ci --usd 2 --reason 'a crash was charged in full'
  toolgate keys credit chat-app --usd 5 --user ann`
}

func (c keysCreditCmd) Run(ctx context.Context, client *adminclient.Client) error {
	balances, err := client.CreditKey(ctx, c.Name, map[string]any{"usd": c.USD, "tokens": c.Tokens, "user": c.User, "reason": c.Reason})
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(balances, func(b account.Balance) bool { return b.Team != "" })
	_, err = fmt.Printf("Credited %s, which has now spent %s\n", c.Name, describeBudgets(own))
	return err
}

type keysRevokeCmd struct {
	Name string `arg:"" help:"The key's name."`
}

func (c keysRevokeCmd) Run(ctx context.Context, client *adminclient.Client) error {
	if err := client.RevokeKey(ctx, c.Name); err != nil {
		return err
	}
	_, err := fmt.Println("Revoked", c.Name)
	return err
}
