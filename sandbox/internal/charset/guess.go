package charset

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// A candidate is an older encoding that spreadsheets and editors still save in.
// Detectors that are built on language statistics need pages of prose, and a
// table may have one accent in all, so this asks only which reading looks like words.
type candidate struct {
	Charset
	// usual counts the bytes beyond ASCII that are, in this encoding, a common
	// character in a likely place.
	usual func(sample []byte) int
}

const (
	western = "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœ"
	central = "áäâăąćčçďéěęíîłľńňóôöőřśšşťţúüůűýźżž"
	turkish = "âçğıiöşü"
	russian = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяіїєґў"
	signs   = "€£¥°§©®™±×µ²«»‘’‚“”„–—…•·¿¡ºª½¼\u00a0"
)

// candidates are in the order that settles a draw.
var candidates = []candidate{
	singleByte("windows-1252", charmap.Windows1252, western),
	singleByte("macintosh", charmap.Macintosh, western),
	singleByte("windows-1250", charmap.Windows1250, central),
	singleByte("windows-1254", charmap.Windows1254, turkish),
	{Charset{Name: "EUC-KR", Code: korean.EUCKR}, hangul},
	{Charset{Name: "GB18030", Code: simplifiedchinese.GB18030}, pairs(0xa1, 0xa1a1, 0xa1bf, 0xa3a1, 0xa3bf, 0xb0a1, 0xd7f9)},
	{Charset{Name: "Shift_JIS", Code: japanese.ShiftJIS}, pairs(0x40, 0x8140, 0x8396, 0x889f, 0x9872)},
	{Charset{Name: "Big5", Code: traditionalchinese.Big5}, pairs(0x40, 0xa140, 0xa17e, 0xa440, 0xc67e)},
	singleByte("windows-1251", charmap.Windows1251, russian),
}

// guess returns the likeliest candidate, or UTF8 if none explains most of the sample.
func guess(sample []byte) Charset {
	beyondASCII := 0
	for _, b := range sample {
		if b >= utf8.RuneSelf {
			beyondASCII++
		}
	}
	best, most := UTF8, (beyondASCII-1)/2
	for _, c := range candidates {
		if n := c.usual(sample); n > most {
			best, most = c.Charset, n
		}
	}
	return best
}

func singleByte(name string, table *charmap.Charmap, alphabet string) candidate {
	return candidate{Charset{Name: name, Code: table}, func(sample []byte) (n int) {
		at := func(i int) rune {
			if i < 0 || i >= len(sample) {
				return ' '
			}
			return table.DecodeByte(sample[i])
		}
		for i, b := range sample {
			if b >= utf8.RuneSelf && fits(at(i-2), at(i-1), at(i), at(i+1), at(i+2), alphabet) {
				n++
			}
		}
		return n
	}}
}

// fits judges the character r between its neighbours.
func fits(earlier, before, r, after, later rune, alphabet string) bool {
	if strings.ContainsRune(signs, r) {
		inWord := unicode.IsLetter(before) && unicode.IsLetter(after)
		return (!inWord || strings.ContainsRune("’–—\u00a0", r)) && min(before, after) < utf8.RuneSelf
	}
	switch {
	case !strings.ContainsRune(alphabet, unicode.ToLower(r)):
		return false
	case unicode.IsUpper(r) && unicode.IsLetter(before) && (unicode.IsLower(before) || unicode.IsLower(after)):
		return false
	case unicode.Is(unicode.Cyrillic, r):
		return !isASCIILetter(before) && !isASCIILetter(after)
	}
	alone := max(before, after) < utf8.RuneSelf
	return alone || isASCIILetter(earlier) || isASCIILetter(before) || isASCIILetter(after) || isASCIILetter(later)
}

func isASCIILetter(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }

// pairs counts the two-byte characters that lie within ranges, which are given
// by their first and last codes. One alone among Latin letters is rather an accent.
func pairs(leastTrail byte, ranges ...int) func([]byte) int {
	return func(sample []byte) (n int) {
		for i := 0; i+1 < len(sample); i++ {
			if sample[i] < utf8.RuneSelf {
				continue
			}
			code := int(sample[i])<<8 | int(sample[i+1])
			inWord := i > 0 && isASCIILetter(rune(sample[i-1])) && (i == 1 || sample[i-2] < utf8.RuneSelf) ||
				i+2 < len(sample) && isASCIILetter(rune(sample[i+2]))
			i++
			for r := 0; r < len(ranges) && !inWord && sample[i] >= leastTrail; r += 2 {
				if ranges[r] <= code && code <= ranges[r+1] {
					n += 1 + int(sample[i]>>7)
				}
			}
		}
		return n
	}
}

// hangul needs a longer sample, since every Korean syllable is also a common
// Chinese character. Only then does it tell that the other 40% of those are absent.
func hangul(sample []byte) int {
	const enough = 2 * 7
	if pairs(0xa1, 0xb0a1, 0xc8fe)(sample) < enough {
		return 0
	}
	return pairs(0xa1, 0xa1a1, 0xa1bf, 0xa3a1, 0xa3bf, 0xb0a1, 0xc8fe)(sample)
}
