package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"toolgate/sandbox/internal/charset"
	"toolgate/sandbox/internal/wire"
)

const (
	defaultLines   = 2000
	defaultResults = 200
	maxResults     = 2000
	maxMatchSize   = 512
)

// Path names a file or folder in the workspace. An operation fails with
// [ErrRefused] if the name leads outside or is denied, and with
// [io/fs.ErrNotExist] if nothing is there. Its errors are worded for a model.
type Path struct {
	// Name is relative to the workspace, or absolute. Empty means the workspace.
	Name string
	// Deny lists globs, with ** for any depth, that are tried on the absolute
	// name both before and after its links are followed. A denied folder denies
	// all that it holds, and searches pass over what is denied.
	Deny []string
}

func (p Path) file() wire.File { return wire.File{Path: wire.Name(p.Name), Deny: p.Deny} }

// Range selects lines of a file.
type Range struct {
	Offset   int // the first line, counted from 1; 0 means 1
	Limit    int // lines; 0 means 2,000
	MaxBytes int // from 512 to 2 MiB; 0 means 32 KiB
	Column   int // bytes of the first line to leave out
}

// Page is a part of a file. For a folder, the lines are the names in it.
type Page struct {
	Entry         // with links followed, and no SHA256
	Text   string // UTF-8 lines that each end in LF, unnumbered; one longer than a page is cut, and says so
	Lines  int    // in Text
	Next   int    // the Offset that continues, or 0 at the end
	Total  int    // lines in the file, or 0 if it is too large to count them
	Binary bool   // then there is no Text

	Format  Format
	Column  int  // if the line was cut, the Column that continues it
	Unended bool // the last LF of Text is not in the file
	Damaged bool // Text has U+FFFD for bytes that are not UTF-8
}

// Format is how a file stores its text. The zero Format is plain UTF-8 with LF.
type Format struct {
	Encoding string // such as UTF-16LE, or a guess such as windows-1252
	BOM      bool   // it begins with a byte order mark
	Ending   string // of most lines: CRLF or CR
}

// String names the format as a person would.
func (f Format) String() string {
	text := cmp.Or(f.Encoding, "UTF-8")
	if f.BOM {
		text += " with a BOM"
	}
	return text + ", " + cmp.Or(f.Ending, "LF") + " line ends"
}

func formatFrom(f wire.Format) Format {
	format := Format{BOM: f.BOM, Ending: map[string]string{"\r\n": "CRLF", "\r": "CR"}[f.Ending]}
	if f.Encoding != charset.UTF8.Name {
		format.Encoding = firstBytes(readable([]byte(f.Encoding)), 32)
	}
	return format
}

// Edit replaces text. LF in Old also matches CRLF, and New then gets CRLF.
type Edit struct {
	Old, New string
	All      bool // otherwise Old must occur exactly once
}

// Search is a search for lines.
type Search struct {
	Pattern string // a regular expression in RE2's syntax
	Include string // a glob that files must match; one with no slash applies to their names
	Limit   int    // matches, at most 2,000; 0 means 200
}

// Match is a line that Grep found.
type Match struct {
	Path string
	Line int
	Text string // at most 512 bytes around the match
}

// Stat describes what a path leads to, with links followed and without SHA256.
func (s *Sandbox) Stat(ctx context.Context, path Path) (Entry, error) {
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpStat, File: path.file()})
	if err != nil {
		return Entry{}, err
	}
	return s.described(reply.Entry)
}

// ReadFile returns lines of a text file in any common encoding, of the text of
// a PDF or Office document, or of a folder's listing.
func (s *Sandbox) ReadFile(ctx context.Context, path Path, lines Range) (Page, error) {
	file := path.file()
	file.Offset, file.Limit = max(lines.Offset, 1), cmp.Or(max(lines.Limit, 0), defaultLines)
	file.MaxBytes = min(max(cmp.Or(lines.MaxBytes, defaultOutput), minOutput), wire.MaxText)
	file.Column = max(lines.Column, 0)
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpRead, File: file})
	if err != nil {
		return Page{}, err
	}
	page, text := reply.Page, validText(reply.Page.Text)
	if len(text) > file.MaxBytes || page.Lines > file.Limit || min(page.Lines, page.Next, page.Total, page.Column) < 0 {
		return Page{}, s.violation("an impossible page")
	}
	entry, err := s.described(reply.Entry)
	return Page{
		Entry: entry, Text: text, Lines: page.Lines, Next: page.Next, Total: page.Total, Binary: page.Binary,
		Format: formatFrom(reply.Format), Column: page.Column, Unended: page.Unended, Damaged: page.Damaged,
	}, err
}

// WriteText is WriteFile for up to 2 MiB of text as ReadFile gives it. A text file
// that it replaces keeps its format, which is returned. A document is not replaced.
func (s *Sandbox) WriteText(ctx context.Context, path Path, text string) (Format, error) {
	file := path.file()
	file.New, file.Size = text, int64(len(text))
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpRewrite, File: file})
	if err != nil {
		return Format{}, err
	}
	return formatFrom(reply.Format), nil
}

// WriteFile creates or replaces a file with size bytes of contents, and
// creates the folders above it. If it fails, the old file is still there.
func (s *Sandbox) WriteFile(ctx context.Context, path Path, contents io.Reader, size int64) error {
	file := path.file()
	file.Size = size
	x, err := s.begin(ctx, wire.Request{Op: wire.OpWrite, File: file})
	if err != nil {
		return err
	}
	defer x.Close()
	if _, err := io.CopyN(x, contents, size); err != nil {
		return fmt.Errorf("sending %s: %w", path.Name, err)
	}
	_, err = x.reply()
	return err
}

// EditFile changes a file of at most 16 MiB, leaves the rest of it byte for
// byte, and returns the number of replacements.
func (s *Sandbox) EditFile(ctx context.Context, path Path, edit Edit) (int, error) {
	file := path.file()
	file.Old, file.New, file.All = edit.Old, edit.New, edit.All
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpEdit, File: file})
	if err != nil {
		return 0, err
	}
	if reply.Count < 1 {
		return 0, s.violation("an edit that changed nothing")
	}
	return reply.Count, nil
}

// Glob lists up to limit entries (0 means 200, and 2,000 is the most) below a
// folder that match a glob, in order of name, and says whether there are more.
// It follows no links, and enters .git only if the pattern or the folder names it.
func (s *Sandbox) Glob(ctx context.Context, folder Path, pattern string, limit int) (found []Entry, more bool, err error) {
	file := folder.file()
	file.Pattern, file.Limit = pattern, resultLimit(limit)
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpGlob, File: file})
	if err != nil {
		return nil, false, err
	}
	if len(reply.Entries) > file.Limit {
		return nil, false, s.violation("too many paths")
	}
	found = make([]Entry, len(reply.Entries))
	for i, entry := range reply.Entries {
		if found[i], err = s.described(entry); err != nil {
			return nil, false, err
		}
	}
	return found, reply.More, nil
}

// Grep searches a file, or the text files below a folder as Glob would find
// them, and says whether it stopped before the end.
func (s *Sandbox) Grep(ctx context.Context, path Path, search Search) (found []Match, more bool, err error) {
	file := path.file()
	file.Pattern, file.Include, file.Limit = search.Pattern, search.Include, resultLimit(search.Limit)
	reply, err := s.ask(ctx, wire.Request{Op: wire.OpGrep, File: file})
	if err != nil {
		return nil, false, err
	}
	if len(reply.Matches) > file.Limit {
		return nil, false, s.violation("too many matches")
	}
	for _, match := range reply.Matches {
		if !localPath(string(match.Path)) || match.Line < 1 {
			return nil, false, s.violation("an impossible match")
		}
		found = append(found, Match{string(match.Path), match.Line, firstBytes(readable([]byte(match.Text)), maxMatchSize)})
	}
	return found, reply.More, nil
}

func resultLimit(limit int) int {
	return min(cmp.Or(max(limit, 0), defaultResults), maxResults)
}

// described checks an entry that a file operation returned.
func (s *Sandbox) described(e wire.Entry) (Entry, error) {
	if !plausibleEntry(e) || e.Kind == wire.KindRemoved || e.Path != "." && !localPath(string(e.Path)) {
		return Entry{}, s.violation("an impossible entry")
	}
	return entryFrom(e), nil
}
