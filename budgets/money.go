package budgets

import (
	"fmt"
	"math"
	"math/bits"
	"strings"
)

// Money is an amount in billionths of a US dollar.
type Money int64

// Dollar is one US dollar.
const Dollar Money = 1e9

// Dollars converts usd to the nearest Money. What is negative or not a number
// becomes zero, and what is too large becomes the largest amount.
func Dollars(usd float64) Money {
	switch nanos := math.Round(usd * float64(Dollar)); {
	case nanos >= math.MaxInt64:
		return math.MaxInt64
	case nanos > 0:
		return Money(nanos)
	}
	return 0
}

// Dollars is m in US dollars, for display.
func (m Money) Dollars() float64 { return float64(m) / float64(Dollar) }

// String gives m exactly, as in $20.00 or $0.000075.
func (m Money) String() string {
	sign, nanos := "", uint64(m)
	if m < 0 {
		sign, nanos = "-", -nanos
	}
	fraction := fmt.Sprintf("%09d", nanos%uint64(Dollar))
	return fmt.Sprintf("%s$%d.%s%s", sign, nanos/uint64(Dollar), fraction[:2], strings.TrimRight(fraction[2:], "0"))
}

// Whatever a client asks for or an upstream claims, one call counts for no more
// than these, which keeps sums far from overflow.
const (
	maxTokens = 1 << 40
	maxCost   = 1_000_000 * Dollar
)

func clampTokens(n int64) int64 { return min(max(n, 0), maxTokens) }

// Price is what a million tokens cost.
type Price struct {
	Input       Money
	CachedInput Money // input that was read from the prompt cache
	CacheWrite  Money // input that was written to it; never taken to be below Input
	Output      Money
}

// A bill adds up tokens at their prices exactly, in 128 bits.
type bill struct{ high, low uint64 }

func (b *bill) add(tokens int64, perMillion Money) {
	high, low := bits.Mul64(uint64(tokens), uint64(max(perMillion, 0)))
	var carry uint64
	b.low, carry = bits.Add64(b.low, low, 0)
	b.high += high + carry
}

// total rounds up once, so that no call is free by rounding.
func (b *bill) total() Money {
	const million = 1_000_000
	b.add(1, million-1)
	if b.high >= million {
		return maxCost
	}
	nanos, _ := bits.Div64(b.high, b.low, million)
	return Money(min(nanos, uint64(maxCost)))
}
