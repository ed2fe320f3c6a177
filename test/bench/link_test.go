//go:build bench && linux

package bench_test

import (
	"net"
	"time"
)

// slowListener gives its connections a round trip of 50 ms, and together 100 Mbit/s towards the client.
type slowListener struct {
	net.Listener
	// busyUntil holds the time at which the link is free again.
	busyUntil chan time.Time
}

func overSlowLink(l net.Listener) net.Listener {
	slow := slowListener{l, make(chan time.Time, 1)}
	slow.busyUntil <- time.Now()
	return slow
}

func (l slowListener) Accept() (net.Conn, error) {
	client, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	inner, outer := net.Pipe()
	go delay(outer, client, func(int) time.Time { return time.Now() })
	go delay(client, outer, l.send)
	return inner, nil
}

// send returns when the last of some bytes has left.
func (l slowListener) send(bytes int) time.Time {
	const perByte = 8 * time.Second / 100e6
	wait := max(time.Until(<-l.busyUntil), 0)
	sent := time.Now().Add(wait + time.Duration(bytes)*perByte)
	l.busyUntil <- sent
	return sent
}

func delay(to, from net.Conn, send func(bytes int) time.Time) {
	const oneWay, inFlight = 25 * time.Millisecond, 64
	type packet struct {
		data    []byte
		arrives time.Time
	}
	packets := make(chan packet, inFlight)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.arrives))
			_, _ = to.Write(p.data) // The other direction notices a closed connection.
		}
	}()
	defer close(packets)
	for {
		data := make([]byte, 32<<10)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		packets <- packet{data[:n], send(n).Add(oneWay)}
	}
}
