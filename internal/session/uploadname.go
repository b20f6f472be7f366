package session

import (
	"fmt"
	"path"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// nameUpload numbers a name that an earlier upload has taken for other contents.
func nameUpload(earlier []upload, name, contents string) upload {
	taken := make(map[string]string, len(earlier))
	for _, u := range earlier {
		taken[u.path] = u.id
	}
	id := func(path string) string { return digest(path, contents)[:24] }
	free := UploadPath(name, func(path string) bool { return taken[path] != "" && taken[path] != id(path) })
	return upload{path: free, id: id(free)}
}

// UploadPath returns where a file of that name lands, with a number if its place is taken.
func UploadPath(name string, taken func(path string) bool) string {
	name = SafeName(name)
	ext, candidate := path.Ext(name), UploadFolder+name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s%s-%d%s", UploadFolder, strings.TrimSuffix(name, ext), n, ext)
	}
	return candidate
}

// SafeName makes one path element that needs no quoting in a shell, is neither
// hidden nor an option, and keeps its extension.
func SafeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsMark(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) {
			return r
		}
		return '_'
	}, norm.NFC.String(name[strings.LastIndexAny(name, `/\`)+1:]))
	name = strings.TrimLeft(name, ".-")
	if name == "" {
		return "file"
	}
	if len(name) <= maxUploadName {
		return name
	}
	ext := path.Ext(name)
	if len(ext) > 16 {
		ext = ""
	}
	return clip(name, maxUploadName-len(ext)) + ext
}
