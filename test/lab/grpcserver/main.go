// Command grpcserver answers gRPC health checks, and nothing else, for the lab.
package main

import (
	"context"
	"log"
	"net/http"
	"os/signal"
	"syscall"
	"time"
)

// serving is one gRPC frame that holds grpc.health.v1.HealthCheckResponse{status: SERVING}.
var serving = []byte{0, 0, 0, 0, 2, 0x08, 0x01}

func main() {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Addr: ":8080", Protocols: new(http.Protocols),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/grpc")
			_, _ = w.Write(serving)
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		})}
	server.Protocols.SetUnencryptedHTTP2(true)
	time.AfterFunc(3*time.Second, func() { log.Print(server.ListenAndServe()) })
	<-stopping.Done()
	_ = server.Close()
	time.Sleep(8 * time.Second)
}
