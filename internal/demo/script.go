package demo

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	"toolgate/internal/rawjson"
	"toolgate/internal/scripted"
)

const task = "I sold 3 lamps at $40, 12 mugs at $9 and 2 desks at $215. Put that in a CSV and write a script that totals it."

const (
	sales = "item,count,price\nlamp,3,40\nmug,12,9\ndesk,2,215\n"

	// The script takes the header for a sale.
	script = `set -e
total=0
while IFS=, read -r item count price; do
  total=$((total + count * price))
done < sales.csv
echo "total: $total"
`
)

var moves = []scripted.Reply{
	{Text: "I'll write the data and a script, and run it.", Calls: []scripted.Call{
		scripted.Tool("write_file", scripted.Args{"path": "sales.csv", "content": sales}),
		scripted.Tool("write_file", scripted.Args{"path": "total.sh", "content": script}),
		scripted.Bash("sh total.sh"),
	}},
	{Text: "It stumbled over the header line. I'll skip that, and run it again.", Calls: []scripted.Call{
		scripted.Tool("edit_file", scripted.Args{"path": "total.sh", "old_string": "; do\n", "new_string": "; do\n  [ \"$item\" = item ] && continue\n"}),
		scripted.Bash("sh total.sh"),
	}},
}

var (
	delimiters = regexp.MustCompile(`</?tool_result[^>]*>`)
	total      = regexp.MustCompile(`total: (\d+)`)
)

// narrated is the model. It prints each of its rounds once the results are back,
// and takes the figure in its answer from the last of them.
func narrated(out io.Writer) scripted.Script {
	return func(_ context.Context, req *scripted.Request) scripted.Reply {
		round := req.Round()
		if round > 0 {
			show(out, moves[round-1], req.Results())
		}
		if round < len(moves) {
			return moves[round]
		}
		if found := total.FindStringSubmatch(req.Last()); found != nil {
			return scripted.Say("Your sales come to $" + found[1] + ". The data is in sales.csv, and total.sh adds it up.")
		}
		return scripted.Say("I could not get the script to run.")
	}
}

func show(out io.Writer, move scripted.Reply, results []string) {
	fmt.Fprintf(out, "\nModel (scripted): %s\n", move.Text)
	results = results[len(results)-len(move.Calls):]
	for i, call := range move.Calls {
		arguments := rawjson.Value(call.Arguments)
		fmt.Fprintf(out, "  > %s %s\n", call.Name, arguments.Get("command").Or(arguments.Get("path")).Text())
		for line := range strings.Lines(strings.TrimSpace(delimiters.ReplaceAllString(results[i], "")) + "\n") {
			fmt.Fprint(out, "    ", line)
		}
	}
}
