package code

import (
	"testing"

	"toolgate/internal/tool"
	"toolgate/internal/tool/tooltest"
)

func TestVariablesLastUntilTheModelIsToldOtherwise(t *testing.T) {
	r := tooltest.New(t, Tools([]string{"python3"})).NeedSandbox("python3")
	r.Expect(python("x = 6\n1 / 0"), tool.Failed, "ZeroDivisionError")
	r.Expect(python("x * 7"), tool.OK, "42")
	r.Expect(python("import os; os._exit(3)"), tool.Failed, "earlier variables are gone")
}
