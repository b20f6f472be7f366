//go:build realmodel

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	orders = table("id,item,units,price", 40, func(n int) string {
		return fmt.Sprintf("%d,%s,%d,%d", 100+n, []string{"bolt", "nut", "washer"}[n*n%7%3], n*37%23+1, n*53%89+10)
	})
	notes = table("Minutes", 27, func(n int) string { return []string{"The pump was checked.", "The valve was replaced."}[n*n%5%2] })
)

func table(head string, rows int, row func(int) string) string {
	lines := []string{head}
	for n := range rows {
		lines = append(lines, row(n))
	}
	return strings.Join(lines, "\n") + "\n"
}

// exactTasks have one right answer each. The wording of tools by text was not tuned on them, and must not be.
var exactTasks = []struct{ question, answer, name, file string }{
	{question: "What is 48271 * 69621?", answer: "3360675291"},
	{question: "What is 17 to the power of 9?", answer: "118587876497"},
	{question: "What is the remainder when 987654321 is divided by 1237?", answer: "122"},
	{question: "What is the factorial of 14?", answer: "87178291200"},
	{question: "What is the greatest common divisor of 123456 and 7890?", answer: "6"},
	{question: "What is the sum of the squares of the numbers from 1 to 75?", answer: "143450"},
	{question: "What is the square root of 54756?", answer: "234"},
	{question: "What is 48879 in hexadecimal?", answer: "(?:0x)?beef"},
	{question: "What is the sum of the digits of 2 to the power of 100?", answer: "115"},
	{question: "On which day of the week was 19 November 1863?", answer: "Thursday"},
	{question: "How many days are there from 14 February 1996 to 3 October 2011?", answer: "5710"},
	{question: "How many times does the letter s occur in 'possessionlessness'?", answer: "8"},
	{question: "Write the word 'kilometre' backwards.", answer: "ertemolik"},
	{question: "What is the Base64 encoding of the text 'gateway'?", answer: "Z2F0ZXdheQ"},
	{question: "What are the first 8 hex digits of the SHA-256 hash of the text 'lantern'?", answer: `c5220b3c\w*`},
	{question: "What is the total of the column units?", answer: "472", name: "orders.csv", file: orders},
	{question: "What is the highest value in the column price?", answer: "97", name: "orders.csv", file: orders},
	{question: "In how many rows is the column item equal to nut?", answer: "22", name: "orders.csv", file: orders},
	{question: "What is the sum of units times price over all rows?", answer: "24279", name: "orders.csv", file: orders},
	{question: "How many times does the word valve occur in the file?", answer: "11", name: "notes.txt", file: notes},
}

// wantedRight is the aim for SmolLM2-1.7B-Instruct through the proxy.
const wantedRight = 14

// TestExactTasks puts each task to a model without tool calling: through the
// proxy with its default settings, and alone, with any file in the prompt.
func TestExactTasks(t *testing.T) {
	server := os.Getenv("REAL_MODEL_URL")
	p := startProxy(t, setup{Config: fmt.Sprintf("upstreams: [{base_url: %q, timeout: 10m}]\nprofiles: {default: {limits: {iterations: 3}}}", server+"/v1")})
	p.Get("/v1/models").Want(http.StatusOK)

	score := func(way string, to client, limit int, content func(question, name, file string) any) (right int) {
		for _, task := range exactTasks {
			answer := to.Chat(object{"model": "real", "temperature": 0, "max_tokens": limit, "messages": []object{user(content(task.question, task.name, task.file))}})
			verdict := "wrong"
			if regexp.MustCompile(`(?i)\b` + task.answer + `\b`).MatchString(strings.ReplaceAll(answer.Text(), ",", "")) {
				verdict, right = "right", right+1
			}
			t.Logf("%s, %s: %s %q %s", way, verdict, task.question, answer.Text(), answer.Get("toolgate.tool_calls.#.outcome").Raw)
		}
		return right
	}
	through := score("through the proxy", p.client, 160, func(question, name, file string) any {
		if file == "" {
			return question
		}
		attachment := object{"type": "file", "file": object{"filename": name, "file_data": base64.StdEncoding.EncodeToString([]byte(file))}}
		return []object{attachment, {"type": "text", "text": question}}
	})
	alone := score("alone", client{t: t, URL: server}, 32, func(question, _, file string) any { return file + question + " Give only the answer." })

	t.Logf("right of %d: %d through the proxy, %d alone", len(exactTasks), through, alone)
	if through < wantedRight {
		t.Errorf("the aim is %d", wantedRight)
	}
}
