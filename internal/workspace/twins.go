package workspace

// twins finds the large files that have the chunks of an earlier one. Hard links
// cost no quota, so nothing may be done for each link times each chunk.
type twins map[string]twin // by hash

type twin struct{ name, stored string }

// add notes a file, and returns the earlier one that it is a twin of, or "".
func (t twins) add(name string, e Entry) (first string) {
	if e.Size <= smallFile {
		return ""
	}
	if earlier := t[e.SHA256]; earlier.stored == e.stored {
		return earlier.name
	}
	t[e.SHA256] = twin{name, e.stored}
	return ""
}

// distinct yields a tree's entries, except for twins.
func (t Tree) distinct(yield func(Entry) bool) {
	seen := twins{}
	for name, e := range t {
		if seen.add(name, e) == "" && !yield(e) {
			return
		}
	}
}
