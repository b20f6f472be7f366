package chat

import "strings"

// What Open WebUI puts before a user's words, in this order: a prompt with
// passages from their documents, and a list of the files that they attached.
const (
	promptStart, promptEnd = "### Task:", "</context>"
	filesStart, filesEnd   = "<attached_files>", "</attached_files>"
)

// Words returns what a user wrote themselves, without what their app put before it.
func (m Message) Words() string {
	var words []string
	for _, text := range m.texts() {
		if _, own := splitFiles(withoutPrompt(text)); strings.TrimSpace(own) != "" {
			words = append(words, strings.TrimSpace(own))
		}
	}
	return strings.Join(words, "\n")
}

// FileList returns the app's list of the files that a user attached, or "".
func (m Message) FileList() string {
	for _, text := range m.texts() {
		if list, _ := splitFiles(withoutPrompt(text)); list != "" {
			return list
		}
	}
	return ""
}

// IsChore reports whether an app wrote the message for itself, as for a chat's title.
func (m Message) IsChore() bool {
	text := m.Text()
	return strings.HasPrefix(text, promptStart) && !strings.Contains(text, promptEnd)
}

func (m Message) texts() []string {
	parts := m.Parts()
	if parts == nil {
		return []string{m.Text()}
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text()
	}
	return texts
}

// withoutPrompt cuts at the last end, since a document may hold any number of them.
func withoutPrompt(text string) string {
	if end := strings.LastIndex(text, promptEnd); end >= 0 && strings.HasPrefix(text, promptStart) {
		return strings.TrimLeft(text[end+len(promptEnd):], "\r\n")
	}
	return text
}

func splitFiles(text string) (list, rest string) {
	if end := strings.LastIndex(text, filesEnd); end >= 0 && strings.HasPrefix(text, filesStart) {
		return text[len(filesStart):end], text[end+len(filesEnd):]
	}
	return "", text
}
