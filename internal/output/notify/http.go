package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/spotchaos/spotchaos/internal/output/render"
)

const (
	attempts       = 3
	attemptTimeout = 3 * time.Second
	firstPause     = 250 * time.Millisecond
	longestPause   = 3 * time.Second
)

// A redirect would turn a POST into a GET, which succeeds and delivers nothing.
var httpClient = &http.Client{
	Timeout: attemptTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func postJSON(ctx context.Context, address string, payload any) error {
	var body bytes.Buffer
	if err := render.WriteJSON(&body, payload); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, &body)
	if err != nil {
		return withoutAddress(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := discreetClient{}.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// discreetClient retries briefly. Its errors hold neither the address nor the
// answer, which may repeat it.
type discreetClient struct{}

func (discreetClient) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "spotchaos")
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, pause*4 {
		response, err := httpClient.Do(request)
		switch {
		case err != nil:
			err = withoutAddress(err)
		case response.StatusCode/100 == 2:
			// Pushgateway's client takes only 200 and 202 for success, and would quote the address.
			response.StatusCode = http.StatusOK
			return response, nil
		default:
			_ = response.Body.Close()
			err = fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
			if response.StatusCode < 500 && response.StatusCode != http.StatusTooManyRequests {
				return nil, err
			}
			if asked, invalid := strconv.Atoi(response.Header.Get("Retry-After")); invalid == nil {
				pause = time.Duration(asked) * time.Second
			}
		}
		if attempt == attempts {
			return nil, fmt.Errorf("%w, in %d attempts", err, attempts)
		}
		select {
		case <-time.After(min(pause, longestPause)):
		case <-request.Context().Done():
			return nil, err
		}
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
}

// withoutAddress keeps only an error's kind: even a host name can be the secret.
func withoutAddress(err error) error {
	var (
		lookup      *net.DNSError
		certificate *tls.CertificateVerificationError
		errno       syscall.Errno
	)
	switch {
	case errors.As(err, &lookup):
		return errors.New("its host name was not found")
	case errors.As(err, &certificate):
		return errors.New("its certificate is not trusted")
	case errors.As(err, &errno):
		return errno
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return errors.New("no answer came in time")
	}
	return errors.New("the connection failed")
}
