package tool

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"mime"
	"regexp"
	"strings"
	"time"

	"toolgate/sandbox"
)

// noteRoom is kept free in a result for what a tool has to say about it.
const noteRoom = 320

// MaxOutput is how many bytes of output fit a result without its being cut.
func (e *Env) MaxOutput() int { return max(e.ResultLimit-noteRoom, 1) }

// Path names a place in the workspace, under the profile's deny_paths.
func (e *Env) Path(name string) sandbox.Path {
	return sandbox.Path{Name: name, Deny: e.Policy.DenyPaths()}
}

// ResultOf words what a program did within the time that it was given.
func ResultOf(out sandbox.Output, timeout time.Duration) Result {
	result := Result{Text: out.Text, ExitStatus: &out.ExitStatus}
	switch {
	case out.TimedOut:
		result.Outcome = TimedOut
		result.Note("Timed out after %s and was killed. Do not repeat it as it is: do less, or run it in the background.", timeout)
	case out.ExitStatus != 0:
		result.Outcome = Failed
		result.Note("exit status %d", out.ExitStatus)
	}
	if out.Encoding != "" {
		result.NoteEncoding(out.Encoding)
	}
	if out.Limit != "" {
		result.Note("It ran into the sandbox's %s limit.", out.Limit)
	}
	if out.Reset {
		result.Note("Python was restarted: earlier variables are gone.")
	}
	return result
}

// Note adds a remark, on a line of its own and in brackets.
func (r *Result) Note(format string, args ...any) {
	if r.Text != "" && !strings.HasSuffix(r.Text, "\n") {
		r.Text += "\n"
	}
	r.Text += "[" + fmt.Sprintf(format, args...) + "]"
}

// NoteEncoding names the encoding that Text was converted from.
func (r *Result) NoteEncoding(name string) {
	r.Note("Decoded from %s, which its bytes suggest; it is not UTF-8.", name)
}

// SplitPackages parts the programs of a sandbox from its Python packages.
func SplitPackages(all []string) (programs, packages []string) {
	for _, name := range all {
		if module, ok := strings.CutPrefix(name, "python3-"); ok {
			packages = append(packages, module)
		} else {
			programs = append(programs, name)
		}
	}
	return programs, packages
}

// Uploads is the folder of the files that users send.
const Uploads = "uploads"

// UploadsIn returns the source of a program's output, if the program names the
// uploads folder. What a program really reads can't be known.
func UploadsIn(program string) Source {
	if strings.Contains(program, Uploads) {
		return Source{FromFile, Uploads + "/"}
	}
	return Source{}
}

var unsafeInName = regexp.MustCompile(`[^\w-]+`)

// SaveBinary puts data that a model cannot read in outputs/, and returns the
// text to stand in for it: for code, the bare path. The error is always an Outage.
func (e *Env) SaveBinary(ctx context.Context, stem, mediaType string, data []byte) (string, error) {
	box, err := e.Sandbox(ctx)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	name := fmt.Sprintf("outputs/%.64s-%x%s", unsafeInName.ReplaceAllString(stem, "_"), sum[:4], extension(mediaType))
	what := fmt.Sprintf("%d bytes of %.100s", len(data), mediaType)
	if err := box.WriteFile(ctx, e.Path(name), bytes.NewReader(data), int64(len(data))); err != nil {
		return fmt.Sprintf("[%s could not be saved: %v]", what, err), nil
	}
	if e.FromCode {
		return name, nil
	}
	return fmt.Sprintf("[%s, saved as %s]", what, name), nil
}

// maxImages bounds the pictures of one result.
const maxImages = 4

// ShowPicture adds data to a result's images, if it is a picture that can be
// shown. One that cannot is no failure: the text names its file.
func (e *Env) ShowPicture(ctx context.Context, result *Result, mediaType string, data []byte) {
	if e.FromCode || !strings.HasPrefix(mediaType, "image/") || len(result.Images) == maxImages {
		return
	}
	box, err := e.Sandbox(ctx)
	if err != nil {
		return
	}
	if picture, err := box.ScalePicture(ctx, data); err == nil {
		result.Images = append(result.Images, Image{picture.MediaType, picture.Data})
	}
}

// extensions does not come from the host's tables, which differ from one replica to the next.
var extensions = map[string]string{
	"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/svg+xml": ".svg",
	"audio/wav": ".wav", "audio/mpeg": ".mp3", "audio/ogg": ".ogg", "video/mp4": ".mp4",
	"application/pdf": ".pdf", "application/zip": ".zip", "application/gzip": ".gz", "application/json": ".json",
	"text/plain": ".txt", "text/csv": ".csv",
}

func extension(mediaType string) string {
	mediaType, _, _ = mime.ParseMediaType(mediaType)
	if known, ok := extensions[mediaType]; ok {
		return known
	}
	return ".bin"
}
