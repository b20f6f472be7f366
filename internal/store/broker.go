package store

import (
	"bytes"
	"context"
	"sync"
)

// broker passes messages between the goroutines of one process.
type broker struct {
	mu     sync.Mutex
	topics map[chan []byte]string
}

func (b *broker) Publish(_ context.Context, topic string, payload []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for subscriber, wanted := range b.topics {
		if wanted == topic {
			offer(subscriber, bytes.Clone(payload))
		}
	}
	return nil
}

func (b *broker) Subscribe(ctx context.Context, topic string) <-chan []byte {
	subscriber := make(chan []byte, backlog)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.topics == nil {
		b.topics = map[chan []byte]string{}
	}
	b.topics[subscriber] = topic
	context.AfterFunc(ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.topics, subscriber)
		close(subscriber)
	})
	return subscriber
}

// offer drops the message rather than wait for a subscriber that has fallen behind.
func offer(subscriber chan<- []byte, payload []byte) {
	select {
	case subscriber <- payload:
	default:
	}
}
