// Package skill reads folders of skills in the Agent Skills format: each skill is
// a folder with a SKILL.md, whose YAML front matter has its name and description.
package skill

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"toolgate/sandbox"
)

const (
	manual         = "SKILL.md"
	maxName        = 64
	maxDescription = 1024
	maxSkills      = 200
	// entrySize is what a file takes in an archive beside its contents, at most.
	entrySize = 2048
)

// A Set is the skills of some folders, as they were when it was loaded.
type Set struct {
	Skills []Skill
	// Archive is a tar archive with a folder for each skill, and Digest identifies it.
	Archive []byte
	Digest  string
	// Faults names each skill that was left out, and why.
	Faults []error
}

// A Skill is what a model is told before it reads the skill itself.
type Skill struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`

	files []file
}

type file struct {
	name     string
	mode     fs.FileMode
	contents []byte
}

// Load reads folders that each hold skills, or are one. It fails only for a folder that cannot be listed.
func Load(folders []string) (*Set, error) {
	var set Set
	room := sandbox.MaxSkills - entrySize
	for _, folder := range folders {
		dirs, err := skillsIn(folder)
		if err != nil {
			return nil, err
		}
		if len(dirs) == 0 {
			set.Faults = append(set.Faults, fmt.Errorf("%s has no skill in it", folder))
		}
		for _, dir := range dirs {
			s, size, err := read(dir, room)
			if err == nil {
				err = set.add(s)
			}
			if err != nil {
				set.Faults = append(set.Faults, fmt.Errorf("%s: %w", dir, err))
				continue
			}
			room -= size
		}
	}
	return &set, set.pack()
}

func skillsIn(folder string) (dirs []string, err error) {
	if _, err := os.Stat(filepath.Join(folder, manual)); err == nil {
		return []string{folder}, nil
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		dir := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !isHidden(entry.Name()) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

// isHidden keeps .git and .env from the sandbox.
func isHidden(name string) bool { return name != "." && strings.HasPrefix(name, ".") }

func (set *Set) add(s Skill) error {
	switch {
	case slices.ContainsFunc(set.Skills, func(other Skill) bool { return other.Name == s.Name }):
		return fmt.Errorf("an earlier skill is called %s too", s.Name)
	case len(set.Skills) == maxSkills:
		return fmt.Errorf("a profile may have %d skills", maxSkills)
	}
	set.Skills = append(set.Skills, s)
	return nil
}

// read takes in a skill of at most room bytes. A link may lead only to a file of the same skill.
func read(dir string, room int) (s Skill, size int, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return s, 0, err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && isHidden(d.Name()):
			return fs.SkipDir
		case d.IsDir() || isHidden(d.Name()):
			return nil
		}
		info, err := root.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s is neither a file nor a link to one within the skill", name)
		}
		size += int(info.Size()) + entrySize
		if size > room {
			return fmt.Errorf("with it, the profile's skills would be over %d MiB", sandbox.MaxSkills>>20)
		}
		contents, err := root.ReadFile(name)
		s.files = append(s.files, file{name, info.Mode().Perm(), contents})
		return err
	})
	if err == nil {
		err = s.parse(filepath.Base(dir))
	}
	return s, size, err
}

var (
	frontMatter = regexp.MustCompile(`(?s)^\x{feff}?---[ \t]*\r?\n(.*?\n)---[ \t]*(\r?\n|$)`)
	goodName    = regexp.MustCompile(`^[\p{Ll}\p{Lo}\d]+(-[\p{Ll}\p{Lo}\d]+)*$`)
)

func (s *Skill) parse(folder string) error {
	at := slices.IndexFunc(s.files, func(f file) bool { return f.name == manual })
	if at < 0 {
		return errors.New("it has no " + manual)
	}
	match := frontMatter.FindSubmatch(s.files[at].contents)
	if match == nil {
		return errors.New(manual + " must begin with a name and a description, in YAML between two lines of ---")
	}
	if err := yaml.Unmarshal(match[1], s); err != nil {
		return fmt.Errorf("the front matter of %s: %w", manual, err)
	}
	s.Description = strings.Join(strings.Fields(s.Description), " ")
	switch {
	case !goodName.MatchString(s.Name) || utf8.RuneCountInString(s.Name) > maxName:
		return fmt.Errorf("its name is %.80q; use up to %d lower-case letters, digits and single hyphens", s.Name, maxName)
	case s.Name != folder:
		return fmt.Errorf("its name is %s; give its folder the same", s.Name)
	case s.Description == "" || utf8.RuneCountInString(s.Description) > maxDescription:
		return fmt.Errorf("it needs a description of up to %d characters", maxDescription)
	}
	return nil
}

func (set *Set) pack() error {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for i, s := range set.Skills {
		for _, f := range s.files {
			if err := w.WriteHeader(&tar.Header{Name: s.Name + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.contents))}); err != nil {
				return err
			}
			_, _ = w.Write(f.contents) // to memory, and as long as the header says
		}
		set.Skills[i].files = nil
	}
	err := w.Close()
	set.Archive, set.Digest = archive.Bytes(), fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
	return err
}

// Advice is the text for the system message, or "" if there are no skills.
func (set *Set) Advice() string {
	if len(set.Skills) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "You have these skills. Before a task that one fits, read %s/NAME/%s and follow it; its paths are relative to that read-only folder.", sandbox.Skills, manual)
	for _, s := range set.Skills {
		fmt.Fprintf(&text, "\n- %s: %s", s.Name, s.Description)
	}
	return text.String()
}
