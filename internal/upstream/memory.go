package upstream

import (
	"sync"
	"time"
)

const (
	maxTopics = 1 << 14 // clients choose model names, so there must be a bound
	// lessonLife lets a server that was restarted with other flags be seen afresh.
	lessonLife = time.Hour
)

// knowledge is what has been learned of a topic.
type knowledge struct {
	dialect    dialect
	window     int       // in tokens; 0 if unknown
	asked      time.Time // when Ollama was last asked for the window
	loaded     bool      // Ollama has answered, so asking is worth it at once
	toolless   bool      // llama.cpp has said that the model's template has no tools
	propsAsked time.Time
	expires    time.Time
}

type memory struct {
	mu     sync.RWMutex
	topics map[topic]knowledge
}

func newMemory() *memory { return &memory{topics: map[topic]knowledge{}} }

func (m *memory) recall(t topic) knowledge {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.current(t)
}

func (m *memory) current(t topic) knowledge {
	if k, known := m.topics[t]; known && time.Now().Before(k.expires) {
		return k
	}
	return knowledge{}
}

// update changes what is known of a topic.
func (m *memory) update(t topic, change func(*knowledge)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	k := m.current(t)
	change(&k)
	if k.expires.IsZero() {
		k.expires = time.Now().Add(lessonLife)
	}
	delete(m.topics, t)
	makeRoom(m.topics, maxTopics)
	m.topics[t] = k
}

// makeRoom drops any entry of a full map: it can be learned again.
func makeRoom[K comparable, V any](entries map[K]V, limit int) {
	for key := range entries {
		if len(entries) < limit {
			return
		}
		delete(entries, key)
	}
}
