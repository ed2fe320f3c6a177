// Command go is an HTTP server for the lab. On SIGTERM it closes its port and finishes its requests.
package main

import (
	"context"
	"net/http"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Addr: ":8080", Protocols: new(http.Protocols), ReadHeaderTimeout: time.Minute}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/slow" {
			time.Sleep(3 * time.Second)
		}
	})
	go func() { _ = server.ListenAndServe() }()
	<-stopping.Done()
	_ = server.Shutdown(context.Background())
}
