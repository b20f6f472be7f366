// Command tutorial-model stands in for a language model in docs/tutorial.md. It
// serves chat completions, and has a script for the tutorial's two requests.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"regexp"
	"strings"
	"time"

	"toolgate/internal/scripted"
)

// Every reply claims this usage, so that the tutorial's costs are the same on every machine.
const inputTokens, outputTokens = 1000, 100

const (
	sales    = "item,count,price\nlamp,3,40\nmug,12,9\n"
	addDesks = "echo desk,2,215 >> sales.csv"
	sum      = `awk -F, 'NR > 1 { sum += $2 * $3 } END { print "total:", sum }' sales.csv`
)

var total = regexp.MustCompile(`total: (\d+)`)

func main() {
	listen := flag.String("listen", "127.0.0.1:8688", "where to listen")
	flag.Parse()
	server := &http.Server{Addr: *listen, Handler: scripted.Script(model), ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func model(_ context.Context, req *scripted.Request) scripted.Reply {
	fmt.Println("messages:", strings.Join(req.Roles(), ", "))
	reply := decide(req)
	reply.Input, reply.Output = inputTokens, outputTokens
	return reply
}

// decide takes the figure in an answer from what the sandbox printed.
func decide(req *scripted.Request) scripted.Reply {
	switch found := total.FindStringSubmatch(req.Last()); {
	case found != nil:
		return scripted.Say("Your sales come to $" + found[1] + ".")
	case req.Round() > 0:
		return scripted.Say("That did not work: " + req.Last())
	case strings.Contains(req.Prompt(), "lamps"):
		return scripted.Do(scripted.Tool("write_file", scripted.Args{"path": "sales.csv", "content": sales}), scripted.Bash(sum))
	case strings.Contains(req.Prompt(), "desks"):
		return scripted.Do(scripted.Bash(addDesks + " && " + sum))
	}
	return scripted.Say("I am a script, and know only the tutorial's two requests.")
}
