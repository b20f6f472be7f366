package front

import (
	"fmt"
	"strings"

	"toolgate/internal/chat"
	"toolgate/internal/run"
	"toolgate/internal/session"
)

// Markdown is the [run.Voice] for a person in a chat.
type Markdown struct {
	Messages    []chat.Message // the request's
	ShowNotices bool
}

// Postscript links the run's files, and quotes its notices.
func (m Markdown) Postscript(report *run.Report) (paragraphs []string) {
	for _, file := range report.Files {
		paragraphs = append(paragraphs, markdownLink(strings.TrimPrefix(file.Path, "outputs/"), file.URL, session.ImageType(file.Path) != ""))
	}
	if m.ShowNotices {
		for _, notice := range report.Notices {
			paragraphs = append(paragraphs, "> "+markdownText(notice))
		}
	}
	return paragraphs
}

// Tell says why the run stopped and what it did until then, or asks its question.
func (Markdown) Tell(stop *run.Stop, report *run.Report) string {
	switch stop.Reason {
	case run.StoppedForQuestion:
		return stop.Why
	case run.StoppedForApproval:
		return approvalQuestion(stop.Call.Name, stop.Call.Arguments, stop.Why, stop.Code)
	}
	text := "Stopped: " + stop.Why + "."
	if done := workDone(report.ToolCalls); done != "" {
		text += " Done so far: " + done + "."
	}
	if stop.Checkpoint != "" {
		text += fmt.Sprintf(" To undo this run's changes to the workspace, roll back to checkpoint `%s`.", stop.Checkpoint)
	}
	return text
}

// Hides reports whether text may open an HTML element or a terminal's escape sequence.
func (Markdown) Hides(text string) bool { return strings.ContainsAny(text, "<\x1b\u009b") }

// workDone says which tools ran how often, as in "run_bash 3 times, grep once".
func workDone(calls []run.ReportedCall) string {
	var names []string
	times := map[string]int{}
	for _, call := range calls {
		if call.Outcome == "invalid" || call.Outcome == "denied" {
			continue
		}
		if times[call.Name] == 0 {
			names = append(names, call.Name)
		}
		times[call.Name]++
	}
	for i, name := range names {
		if times[name] == 1 {
			names[i] = "`" + name + "` once"
		} else {
			names[i] = fmt.Sprintf("`%s` %d times", name, times[name])
		}
	}
	return strings.Join(names, ", ")
}
