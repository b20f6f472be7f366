package trim

import "math"

const (
	bytesPerToken    = 4
	attachmentTokens = 1000
)

// Estimate guesses a number of tokens from sizes alone.
func Estimate(textBytes, attachments int) int {
	return (textBytes+bytesPerToken-1)/bytesPerToken + attachments*attachmentTokens
}

// Correct returns the Scale for later calls, after one whose input was estimated
// under scale (see Result.After) and then reported by the model. A new scale
// moves every trimming step, so the old one stays for as long as it is near enough.
func Correct(scale float64, estimated, reported int) float64 {
	if scale <= 0 {
		scale = 1
	}
	if estimated <= 0 || reported <= 0 {
		return scale
	}
	off := float64(reported) / float64(estimated)
	if off >= 0.75 && off <= 1.05 {
		return scale
	}
	const steps = 8
	return min(max(math.Ceil(scale*off*steps)/steps, 0.5), bytesPerToken)
}

func (o Options) scaled(tokens int) int {
	if o.Scale <= 0 {
		return tokens
	}
	return int(math.Ceil(float64(tokens) * o.Scale))
}

func (o Options) tokens(m Message) int { return o.scaled(Estimate(m.TextBytes, m.Attachments)) }
