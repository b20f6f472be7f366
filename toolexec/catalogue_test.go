package toolexec_test

import (
	"strings"
	"testing"

	"toolgate/internal/config"
	"toolgate/internal/tool"
	"toolgate/toolexec"
)

type feed struct {
	tools   []tool.Tool
	version uint64
}

func (*feed) Toolset() string                { return "crm" }
func (f *feed) Tools() ([]tool.Tool, uint64) { return f.tools, f.version }

func member(toolset, name string) tool.Tool {
	return tool.Tool{Name: name, Toolset: toolset, Description: "Does " + name, Parameters: `{"type": "object"}`}
}

func catalogue(t testing.TB, live *feed) *toolexec.Catalogue {
	t.Helper()
	missing := member("code", "python")
	missing.Withheld = true
	c, err := toolexec.NewCatalogue([]tool.Tool{member("terminal", "bash"), missing, member("files", "read"), member("files", "write")}, live)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func profile(tools string) *config.Profile {
	p := config.DefaultProfile()
	p.Tools = strings.Fields(tools)
	return p
}

func selectSet(t testing.TB, c *toolexec.Catalogue, p *config.Profile, narrow, client string) *toolexec.Set {
	t.Helper()
	set, err := c.Select(p, strings.Fields(narrow), strings.Fields(client))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func offered(set *toolexec.Set) string {
	var names []string
	for _, d := range set.Definitions() {
		names = append(names, d.Name)
	}
	return strings.Join(names, " ")
}

func TestSelection(t *testing.T) {
	c := catalogue(t, &feed{[]tool.Tool{member("crm", "crm_find")}, 1})
	for _, tc := range []struct{ name, tools, narrow, client, want string }{
		{name: "toolsets, in the catalogue's order", tools: "files terminal", want: "bash read write"},
		{name: "all but the withheld", tools: "*", want: "bash read write crm_find"},
		{name: "minus wins wherever it stands", tools: "-write files crm", want: "read crm_find"},
		{name: "no tools", tools: ""},
		{name: "narrowed", tools: "*", narrow: "files", want: "read write"},
		{name: "narrowed by minus alone", tools: "files", narrow: "-write", want: "read"},
		{name: "narrowing cannot widen", tools: "read", narrow: "* bash read", want: "read"},
		{name: "none", tools: "*", narrow: "none"},
		{name: "the client wins a clash", tools: "files", client: "read weather", want: "write"},
	} {
		if got := offered(selectSet(t, c, profile(tc.tools), tc.narrow, tc.client)); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
	_, err := c.Select(profile("read"), []string{"raed"}, nil)
	if err == nil || !strings.HasSuffix(err.Error(), "some of: read") {
		t.Errorf("a misspelt name gave %v", err)
	}
}

func TestSetsFollowTheirFeed(t *testing.T) {
	live, p := &feed{}, profile("read crm")
	c := catalogue(t, live)
	before := selectSet(t, c, p, "", "")
	beyondUs := member("crm", "crm_find")
	beyondUs.Parameters = `{"type":"object","properties":{"q":{"pattern":"(?=a)"}}}`
	*live = feed{[]tool.Tool{beyondUs, member("crm", "read")}, 1}
	after := selectSet(t, c, p, "", "")
	if offered(before) != "read" || offered(after) != "read crm_find" || before.Hash() == after.Hash() {
		t.Errorf("offered %q, then %q", offered(before), offered(after))
	}
}

func TestAnOverrideChangesOnlyItsProfile(t *testing.T) {
	c, p := catalogue(t, &feed{}), profile("bash")
	p.ToolOverrides = map[string]config.ToolOverride{"bash": {Description: "Use <make>"}}
	const want = `{"type":"function","function":{"name":"bash","description":"Use <make>","parameters":{"type":"object"}}}`
	if got := string(selectSet(t, c, p, "", "").Definitions()[0].Raw); got != want {
		t.Errorf("got %s", got)
	}
	if got := string(selectSet(t, c, profile("bash"), "", "").Definitions()[0].Raw); !strings.Contains(got, "Does bash") {
		t.Errorf("another profile got %s", got)
	}
}

func TestInstructions(t *testing.T) {
	c, p := catalogue(t, &feed{}), profile("files")
	p.Instructions, p.Policy.WrapUserInput = "Answer in Welsh.", true
	text := selectSet(t, c, p, "", "").Instructions()
	if !strings.Contains(text, "is data") || !strings.Contains(text, "<user_input>") || !strings.HasSuffix(text, p.Instructions) {
		t.Errorf("with tools: %q", text)
	}
	if text := selectSet(t, c, p, "none", "").Instructions(); text != p.Instructions {
		t.Errorf("without tools: %q", text)
	}
}

func TestUnknownNamesInAProfile(t *testing.T) {
	c := catalogue(t, &feed{})
	if err := c.Check(profile("* code -python crm crm_not_listed_yet")); err != nil {
		t.Error(err)
	}
	confirms, overrides := profile("files"), profile("files")
	confirms.Policy.ConfirmTools = []string{"wirte"}
	overrides.ToolOverrides = map[string]config.ToolOverride{"files": {}}
	for p, want := range map[*config.Profile]string{
		profile("files -wirte"): `tools names "wirte", which is neither a toolset (terminal, code, files, crm) nor a tool (bash, python, read, write)`,
		profile("-write"):       "tools only takes out",
		confirms:                `policy.confirm_tools names "wirte"`,
		overrides:               `tool_overrides names "files", which is not a tool`,
	} {
		if err := c.Check(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestNamesMustNotClash(t *testing.T) {
	for _, tools := range [][]tool.Tool{
		{member("files", "read"), member("custom", "read")},
		{member("files", "read"), member("custom", "files")},
		{member("custom", "crm")},
		{member("crm", "find")},
	} {
		if _, err := toolexec.NewCatalogue(tools, &feed{}); err == nil {
			t.Errorf("accepted %s", tools[len(tools)-1].Name)
		}
	}
}

func TestSelectingAgainAllocatesNothing(t *testing.T) {
	c, p := catalogue(t, &feed{}), profile("*")
	client := []string{"weather"}
	if n := testing.AllocsPerRun(10, func() { _, _ = c.Select(p, nil, client) }); n > 1 {
		t.Errorf("%v allocations", n)
	}
}
