package toolgate

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// imports maps each source file, tests aside, to the packages that it imports.
func imports(t *testing.T) map[string][]string {
	all := map[string][]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			all[name] = append(all[name], strings.Trim(spec.Path.Value, `"`))
		}
		return nil
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("found %d files: %v", len(all), err)
	}
	return all
}

func TestImportsPointOneWay(t *testing.T) {
	testSupport := regexp.MustCompile(`/testenv\b|test$`)
	jsonLibrary := regexp.MustCompile(`\..*json(iter|parser|-iterator)?(/|$)`)
	standsOutside := regexp.MustCompile(`^(internal/scripted|cmd/bench|e2e/sdk/go)$`) // they judge the proxy, so they share no parser with it
	withoutHTTP := regexp.MustCompile(`^internal/(run|history|session)\b`)
	httpPackage := regexp.MustCompile(`^net/http\b|labstack/echo|^toolgate/(proxy|internal/front)\b`)
	for file, packages := range imports(t) {
		dir := path.Dir(file)
		top, _, _ := strings.Cut(dir, "/")
		for _, pkg := range packages {
			own, isOwn := strings.CutPrefix(pkg, "toolgate/")
			switch standalone := top == "budgets" || top == "trim" || top == "sandbox"; {
			case testSupport.MatchString(dir):
			case pkg == "testing" || isOwn && testSupport.MatchString(own):
				t.Errorf("%s ships, but imports %s", file, pkg)
			case jsonLibrary.MatchString(pkg) && !standsOutside.MatchString(dir):
				t.Errorf("%s imports %s; use rawjson for raw bytes, and encoding/json for typed records", file, pkg)
			case own == "internal/retry" || own == "internal/rawjson": // they import nothing of ours, and no exported name has their types
			case standalone && (isOwn && !strings.HasPrefix(own, top) || strings.Contains(pkg, "labstack/echo")):
				t.Errorf("%s imports %s, but %s must be usable alone", file, pkg, top)
			case withoutHTTP.MatchString(dir) && httpPackage.MatchString(pkg):
				t.Errorf("%s imports %s, but %s must know nothing of HTTP", file, pkg, dir)
			case strings.HasPrefix(own, "internal/front/") && dir != "internal/app" && !strings.HasPrefix(dir, "internal/front/"):
				t.Errorf("%s imports a front, which only the wiring may", file)
			case own == "proxy" && dir != "internal/app":
				t.Errorf("%s imports proxy, which only the wiring may", file)
			}
		}
	}
}

func TestDocsLinksResolveAndTheReadmeListsEveryPage(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	top, _ := filepath.Glob("*.md")
	links := regexp.MustCompile(`\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)`)
	inReadme := map[string]bool{}
	for _, page := range append(top, pages...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range links.FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is missing", page, link[1])
			}
			inReadme[target] = inReadme[target] || page == "README.md"
		}
	}
	for _, page := range pages {
		if !inReadme[page] {
			t.Errorf("the README does not list %s", page)
		}
	}
}
