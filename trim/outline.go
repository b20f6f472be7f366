package trim

import "math"

type role int

const (
	roleAssistant role = iota // and any that is unknown
	roleSystem
	roleUser
	roleResult
)

func roleOf(m Message) role {
	switch m.value().Get("role").Text() {
	case "system", "developer":
		return roleSystem
	case "user":
		return roleUser
	case "tool", "function":
		return roleResult
	}
	return roleAssistant
}

// A group is messages that can only be left out together: a round, which is an
// assistant's calls with their results, or what remains of a turn without its
// rounds, which is the question and the answer.
type group struct {
	members   []int
	keptUntil int // it stays until the history has the message with this index
	dropped   bool
}

func (g *group) last() int { return g.members[len(g.members)-1] }

// outline lists the groups that may be left out, in the order in which they go:
// turn by turn, the rounds and then the rest. In that order, a history still
// starts with a user's message, and users and assistants still take turns.
func outline(messages []Message, roles []role, cutClient bool) []*group {
	var (
		groups []*group
		rest   = &group{keptUntil: math.MaxInt}
		stuck  bool   // the turn has a message that must stay
		asked  *group // the rest of the client's latest turn
	)
	mayGo := func(i int) bool { return cutClient || messages[i].Own }
	for i := 0; i < len(messages); i++ {
		switch {
		case roles[i] == roleSystem:
		case roles[i] == roleUser:
			if len(rest.members) > 0 && !stuck {
				groups = append(groups, rest)
			}
			if rest != asked {
				rest.keptUntil = i
			}
			rest, stuck = &group{members: []int{i}, keptUntil: math.MaxInt}, !mayGo(i)
			if !messages[i].Own { // only the client's next question retires its last
				if asked != nil {
					asked.keptUntil = i
				}
				asked = rest
			}
		case i+1 < len(messages) && roles[i+1] == roleResult:
			round, free := &group{members: []int{i}}, mayGo(i)
			for ; i+1 < len(messages) && roles[i+1] == roleResult; i++ {
				round.members, free = append(round.members, i+1), free && mayGo(i+1)
			}
			stuck = stuck || !free
			if free {
				groups = append(groups, round)
			}
		default:
			rest.members, stuck = append(rest.members, i), stuck || !mayGo(i)
		}
	}
	return groups
}
