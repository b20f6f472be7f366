package egress

import (
	"io"
	"net"
	"net/http"
	"sync"
)

// tunnel copies both ways until the server has finished. A failed copy means
// that one side has gone, and closing tells the other.
func tunnel(client net.Conn, fromClient io.Reader, server net.Conn) {
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(server, fromClient)
		_ = server.(*net.TCPConn).CloseWrite()
	})
	_, _ = io.Copy(client, server)
	hangUp(client)
	hangUp(server)
	sending.Wait()
}

var hopHeaders = []string{"Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "Expect", "Te", "Upgrade"}

// forward relays one request and its response. Both say that the connection
// closes, so that the next request is judged afresh.
func forward(client io.Writer, request *http.Request, server net.Conn) {
	for _, name := range hopHeaders {
		request.Header.Del(name)
	}
	request.Close = true
	// A server may answer and hang up before it has read the whole body.
	_ = request.Write(server)

	fromServer, endOfHeader := limitHeader(server)
	for {
		response, err := http.ReadResponse(fromServer, request)
		if err != nil {
			reply(client, http.StatusBadGateway, request.URL.Hostname()+" gave no HTTP response")
			return
		}
		if response.StatusCode < http.StatusOK {
			response.Body.Close()
			continue
		}
		endOfHeader()
		for _, name := range hopHeaders {
			response.Header.Del(name)
		}
		response.Close = true
		_ = response.Write(client) // It closes the body.
		return
	}
}
