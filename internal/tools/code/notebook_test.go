package code

import (
	"strings"
	"testing"

	"toolgate/internal/chat"
	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
	"toolgate/toolexec"
)

func python(code string) chat.Call { return tooltest.Call("execute_code", "code", code) }

func TestOnlyWhatBeginsAStatementIsAnEscape(t *testing.T) {
	for _, plain := range []string{
		"x = (1\n  != 2)\n", "s = '''\n!not\n%this\n'''", "y = 7 \\\n  %x\n", "a != b", "f(a,  # it's (\n%b)", `s = "\"" + """` + "\n!no\n" + `"""`,
	} {
		if c, err := translate(plain); c.python != plain || len(c.commands) > 0 || err != nil {
			t.Errorf("%q became %q, with the commands %q: %v", plain, c.python, c.commands, err)
		}
	}
}

func TestEscapesAndMagicsWork(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, Tools([]string{"python3"})).NeedSandbox("python3")
	r.Expect(python("%matplotlib inline\r\nname = 'b' # it's\nfor n in 1, 2:\n    !echo a{n} $name ${PWD} | awk '{print $1, $2, $3}'\n"), tool.OK, "a1 b /workspace\na2 b /workspace")
	r.Expect(python("lines = !echo x; \\\n echo y\n%time z = 3\nlines, z"), tool.OK, "(['x', 'y'], 3)")
	r.Expect(python("%%bash\nname=c\necho $name\nexit 3"), tool.OK, "c\n[exit status 3]")
	r.Expect(python("!mkdir sub\n%cd sub\n%pwd"), tool.OK, "/workspace/sub")
	r.Expect(python("!true\n\n1 / 0"), tool.Failed, "line 3")
	r.Expect(python("display(5)\n6;"), tool.OK, ">\n5\n</")
	r.Expect(python("!echo row | awk '{print}'"), tool.OK, "row")
	r.Expect(python(strings.Repeat("!true\n", maxCommands+1)), tool.Malformed, "200 shell lines")
	r.Expect(python("%debug"), tool.Malformed, "%debug")
}

func TestShellLinesPassThePolicyBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, Tools([]string{"python3"})).NeedSandbox("python3")
	r.Profile.Policy.DenyCommands = []string{"pip install *", "date"}
	r.Shell("echo data > kept")
	for _, line := range []string{"!date", "when = !date", "%pip install x", "%%sh\ndate", "!: > kept"} {
		r.Expect(python("open('ran', 'w')\n"+line), tool.Refused)
	}
	if got := r.Shell("ls; cat kept"); got != "kept\ndata" {
		t.Errorf("the workspace has %q", got)
	}
}

func TestShellLinesPassThePolicyAsTheyWillRun(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, Tools([]string{"python3"})).NeedSandbox("python3")
	r.Profile.Policy.DenyCommands, r.Profile.Policy.ConfirmCommands = []string{"touch"}, []string{"mkdir"}
	r.Profile.Policy.Approver = "user"
	r.Shell("mkdir sub; echo data > sub/kept")
	for code, complaint := range map[string]string{
		"c = 'touch'\n!{c} ran":            "is denied",
		"c = 'touch'\n!$c ran":             "is denied",
		"c = '; touch ran'\nx = !echo {c}": "is denied",
		"c = 'mkdir'\n!{c} ran":            "needs approval",
	} {
		r.Expect(python(code), tool.Failed, complaint)
	}
	asked := python("name = 'approved'\n!mkdir {name}")
	if r.Round(nil, asked).Pause == nil {
		t.Error("nobody was asked")
	}
	r.Round(&toolexec.Resume{Approved: true, Results: make([]toolexec.Result, 1)}, asked)
	r.Expect(python("%cd sub\n!: > kept"), tool.Failed, "would empty sub/kept")
	r.Expect(python("import tools; dir(tools)"), tool.OK, "[]")
	if got := r.Shell("ls; cat sub/kept"); got != "approved\nsub\ndata" {
		t.Errorf("the workspace has %q", got)
	}
}

func TestChartsAndTablesAreAsInANotebook(t *testing.T) {
	t.Parallel()
	for name, preload := range map[string][]string{"cold": nil, "preloaded": {"pandas", "matplotlib.pyplot"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := tooltest.New(t, Tools([]string{"python3"})).NeedPackages()
			if sb, _ := r.Session.Sandbox(t.Context()); preload != nil && sb.Preload(t.Context(), preload) != nil {
				t.Fatal("could not preload")
			}
			r.Expect(python("import sys\n{'numpy', 'pandas', 'matplotlib'} & set(sys.modules)"), tool.OK, "set()")
			r.Expect(python("import pandas as pd\npd.DataFrame({f'a_long_column_{n}': [n] for n in range(10)}).head()"), tool.OK,
				"a_long_column_0  a_long_column_1  a_long_column_2  a_long_column_3  a_long_column_4  a_long_column_5  a_long_column_6")
			r.Expect(python("import pickle\npickle.loads(pickle.dumps(pd.Series([pd.Timestamp(0, tz='UTC')]))).dt.year.sum()"), tool.OK, "1970")

			for _, c := range []struct {
				code     string
				pictures int
			}{
				{"import matplotlib.pyplot as plt\nplt.plot([1]); plt.show(); plt.plot([2]); plt.show()", 2},
				{"plt.figure(); pd.Series([1]).plot(ax=plt.figure().gca());", 1},
				{"plt.plot([1]); plt.savefig('outputs/chart.png'); plt.show(); plt.plot([2]);", 1},
				{"plt.plot([1]); plt.savefig('/tmp/unseen.png')", 1},
				{"fig, ax = plt.subplots(); fig", 1},
				{"plt.rcdefaults(); plt.switch_backend('agg'); plt.rc('font', family='SimHei'); plt.title('销量 売上 매출'); plt.show()", 1},
			} {
				text := r.Expect(python(c.code), tool.OK)
				if strings.Count(text, "[figure saved") != c.pictures || strings.Contains(text, "missing from") || strings.Contains(text, "findfont") {
					t.Errorf("%s\nshould give %d pictures and no warning, and gave:\n%s", c.code, c.pictures, text)
				}
			}
			r.Expect(python("plt.plot([1]); 1 / 0"), tool.Failed, "figure-8.png", "ZeroDivisionError")
			r.Expect(python("plt.get_fignums()"), tool.OK, "[]")
		})
	}
}

func TestPreloadedPackagesGiveWayToWhatWouldBeImportedNow(t *testing.T) {
	t.Parallel()
	r := tooltest.New(t, Tools([]string{"python3"})).NeedPackages()
	sb, _ := r.Session.Sandbox(t.Context())
	if err := sb.Preload(t.Context(), []string{"pandas", "matplotlib.pyplot"}); err != nil {
		t.Fatal(err)
	}
	r.Expect(python("import os\nos.environ['MPLBACKEND'] = 'svg'\nimport matplotlib.pyplot as plt\nplt.plot([1]); plt.get_backend()"), tool.OK, "'svg'", "figure-1")
	r.Expect(python("import pandas\npandas.Series([2, 3]).sum()"), tool.OK, "5")
}
