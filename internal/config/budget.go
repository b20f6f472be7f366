package config

// Budget caps one unit over one period. Exactly one of USD, Tokens and
// Requests is set, and it is above zero.
type Budget struct {
	USD      float64 `koanf:"usd" range:"0.000000001..1000000"`
	Tokens   int64   `koanf:"tokens" range:"1.."`
	Requests int64   `koanf:"requests" range:"1.."`
	Per      string  `koanf:"per" oneof:"minute,hour,day,week,month,total"`
	Each     string  `koanf:"each" oneof:",user"`
}

// Unit returns usd, tokens or requests, or "" unless exactly one of them is set.
func (b Budget) Unit() string {
	switch [3]bool{b.USD > 0, b.Tokens > 0, b.Requests > 0} {
	case [3]bool{true, false, false}:
		return "usd"
	case [3]bool{false, true, false}:
		return "tokens"
	case [3]bool{false, false, true}:
		return "requests"
	}
	return ""
}

func checkBudgets(place string, budgets []Budget) error {
	seen := map[[3]string]bool{}
	for i, b := range budgets {
		kind := [3]string{b.Unit(), b.Per, b.Each}
		switch {
		case b.Unit() == "":
			return fault(item(place, i), "needs exactly one of usd, tokens and requests, as in {usd: 20, per: day}")
		case b.Per == "":
			return fault(item(place, i), "has no period; add per: minute, hour, day, week, month or total")
		case seen[kind]:
			return fault(item(place, i), "is a second %s budget per %s; keep one", b.Unit(), b.Per)
		}
		seen[kind] = true
	}
	return nil
}
