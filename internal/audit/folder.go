package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A place is one chain's share of the folder.
type place struct {
	dir string
	id  int
}

const fileFormat = "%03d-%08d.jsonl"

func (p place) file(number int) string {
	return filepath.Join(p.dir, fmt.Sprintf(fileFormat, p.id, number))
}

// lockFile is locked by the process that holds the chain.
func (p place) lockFile() string { return filepath.Join(p.dir, fmt.Sprintf("%03d.lock", p.id)) }

// headFile holds the last record's hash while nobody holds the chain, so that
// the last record is vouched for like all the others.
func (p place) headFile() string { return filepath.Join(p.dir, fmt.Sprintf("%03d.head", p.id)) }

// listChains returns the numbers of each chain's files, in order.
func listChains(dir string) (map[int][]int, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	chains := map[int][]int{}
	for _, entry := range entries {
		var id, number int
		_, err := fmt.Sscanf(entry.Name(), "%d-%d.jsonl", &id, &number)
		if err == nil && entry.Name() == fmt.Sprintf(fileFormat, id, number) {
			chains[id] = append(chains[id], number)
		}
	}
	for _, numbers := range chains {
		slices.Sort(numbers)
	}
	return chains, nil
}
