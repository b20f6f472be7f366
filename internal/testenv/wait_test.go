package testenv

import (
	"net"
	"os/exec"
	"sync"
	"testing"
)

func TestAFreeAddrCanBeUsedWhileOtherTestsStartPrograms(t *testing.T) {
	program, done := Need(t, "true"), make(chan struct{})
	var others sync.WaitGroup
	for range 4 {
		others.Go(func() {
			for {
				select {
				case <-done:
					return
				default:
					_ = exec.Command(program).Run()
				}
			}
		})
	}
	defer others.Wait()
	defer close(done)
	for range 200 {
		listener, err := net.Listen("tcp", FreeAddr(t))
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
