package audit

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"

	"toolgate/internal/rawjson"
)

// A Position is a line of a file, counted from 1.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// A Break is the first record at which a chain does not hold.
type Break struct {
	Position
	Reason string
}

func (b *Break) Error() string {
	return fmt.Sprintf("the audit chain is broken at %s: %s", b.Position, b.Reason)
}

// A Summary describes a chain that holds.
type Summary struct {
	Chain   int
	Files   int
	Records int
	// Head is the SHA-256 of the last record. A copy kept elsewhere shows up
	// even a forger who rewrites the whole chain.
	Head string
	// Torn lists the last lines that a crash cut short. They break nothing.
	Torn []Position
}

// Verify checks every chain in dir, also while it is being written. It returns
// the chains that hold, up to the first that does not; the error is then a *Break.
func Verify(dir string) ([]Summary, error) {
	chains, err := listChains(dir)
	if err != nil {
		return nil, err
	}
	var summaries []Summary
	for _, id := range slices.Sorted(maps.Keys(chains)) {
		v := verifier{place: place{dir, id}, summary: Summary{Chain: id}}
		if err := v.verify(); err != nil {
			return summaries, err
		}
		summaries = append(summaries, v.summary)
	}
	return summaries, nil
}

type verifier struct {
	place
	summary Summary

	first   int // the number of the oldest file
	expired int // the newest file that retention has removed
	head    hash
	last    Position
	noted   hash // the head at the last shutdown, until the record with that hash is met
}

func (v *verifier) verify() error {
	// The head is read before the files are listed, so that its record is in one of them.
	v.noted, _ = v.notedHead()
	chains, err := listChains(v.dir)
	numbers := chains[v.id]
	if len(numbers) == 0 {
		return err
	}
	v.first = numbers[0]
	v.last = Position{v.file(v.first), 1}
	for i, number := range numbers {
		if number != v.first+i {
			return &Break{Position{v.file(number), 1}, "the file before this one is missing"}
		}
		if err := v.verifyFile(v.file(number)); err != nil {
			return err
		}
	}
	switch {
	case v.first > v.expired+1:
		return &Break{Position{v.file(v.first), 1}, "the file before this one is missing, and retention did not remove it"}
	case v.noted != hash{}:
		return &Break{v.last, "this is not the record that was last at shutdown: it was changed, or later ones were removed"}
	}
	v.summary.Files, v.summary.Head = len(numbers), v.head.String()
	return nil
}

func (v *verifier) verifyFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	lines.Split(scanWithNewline)
	at := Position{name, 1}
	for ; lines.Scan(); at.Line++ {
		if line, whole := bytes.CutSuffix(lines.Bytes(), []byte("\n")); !whole {
			v.summary.Torn = append(v.summary.Torn, at)
		} else if err := v.verifyRecord(at, line); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("reading %s: %w", at, err)
	}
	return nil
}

func scanWithNewline(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (v *verifier) verifyRecord(at Position, line []byte) error {
	if err := checkVersion(line); err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	fields, _ := rawjson.Parse(line)
	prev, linked := parseHash(fields.Get("prev").Text())
	switch {
	case !linked:
		return &Break{at, "the line is not an audit record"}
	case prev == v.head, v.summary.Records == 0 && v.first > 1:
	case v.summary.Records == 0:
		return &Break{at, "the records before this one were removed"}
	default:
		return &Break{v.last, fmt.Sprintf("the record at %s does not follow from this one, so this one was changed or some between them were removed", at)}
	}
	if fields.Get("event").Text() == (expired{}).Name() {
		v.expired = max(v.expired, fields.Get("through_file").Int())
	}
	v.head, v.last = sha256.Sum256(line), at
	if v.head == v.noted {
		v.noted = hash{}
	}
	v.summary.Records++
	return nil
}
