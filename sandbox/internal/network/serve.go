package network

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"k8s.io/klog/v2"
)

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

// Serve answers on conn until either side closes it, or the port closes.
func (n *Network) Serve(conn net.Conn, listener Listener) {
	open, closed := context.WithCancel(listener.Open)
	served := &servedConn{Conn: conn, reader: bufio.NewReader(conn), closed: closed}
	defer served.Close()
	server := &http.Server{Handler: listener.Handler, ErrorLog: klog.NewStandardLogger("INFO")}
	go n.serveHTTP(served, server)
	if <-open.Done(); listener.Open.Err() != nil {
		_ = server.Shutdown(listener.Alive)
	}
}

func (n *Network) serveHTTP(served *servedConn, server *http.Server) {
	first, err := served.reader.Peek(1)
	if err != nil {
		_ = served.Close()
		return
	}
	var conn net.Conn = served
	if first[0] == tlsHandshake {
		conn = tls.Server(conn, &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return n.authority.Issue(cmp.Or(hello.ServerName, "sandbox"))
		}})
	}
	_ = server.Serve(&oneConn{conn: conn, addr: conn.LocalAddr()})
}

// A servedConn can be peeked at, and tells when it is closed.
type servedConn struct {
	net.Conn
	reader *bufio.Reader
	closed func()
}

func (c *servedConn) Read(b []byte) (int, error) { return c.reader.Read(b) }

func (c *servedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// oneConn is a listener with a single connection, which the HTTP server goes on serving after Serve returns.
type oneConn struct {
	conn net.Conn
	addr net.Addr
}

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.addr }
