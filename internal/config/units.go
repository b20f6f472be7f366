package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Size is a number of bytes.
type Size int64

// The units of Size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

func (s Size) String() string { return units.BytesSize(float64(s)) }

var sizeSyntax = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:([kmgt])(?:i?b|i)?|b)?$`)

// parseSize reads every spelling as a power of 1024, as Docker does.
func parseSize(text string) (Size, error) {
	match := sizeSyntax.FindStringSubmatch(text)
	if match == nil {
		return 0, errors.New("write a size such as 512MiB, 512m or 512 MB")
	}
	n, _ := strconv.ParseFloat(match[1], 64)
	n *= float64(map[string]Size{"": 1, "k": KiB, "m": MiB, "g": GiB, "t": TiB}[strings.ToLower(match[2])])
	if n > float64(1024*TiB) {
		return 0, errors.New("write a size of at most 1024TiB")
	}
	return Size(n), nil
}

var leadingDays = regexp.MustCompile(`^(\d{1,5}(?:\.\d+)?)d(\d.*)?$`)

// parseDuration is time.ParseDuration with days.
func parseDuration(text string) (time.Duration, error) {
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.ParseFloat(match[1], 64)
		text = fmt.Sprintf("%fh%s", days*24, match[2])
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("write a duration with its unit, such as 90s, 2m or 7d")
	}
	return d, nil
}

// parseTime reads a date as the start of that day in UTC.
func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, errors.New("write a date such as 2027-06-30, or a time such as 2027-06-30T12:00:00Z")
}
