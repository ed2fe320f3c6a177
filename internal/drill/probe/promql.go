package probe

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spotchaos/spotchaos/internal/analysis/record"
	"github.com/spotchaos/spotchaos/internal/drill/load"
	"github.com/spotchaos/spotchaos/scenarios"
)

// promQL succeeds while "the query returns something" equals wanted. A scalar counts as something unless it is 0.
func promQL(q *scenarios.PromQL, wanted bool) (load.Check, error) {
	headers, err := headersOf(q.Headers)
	if err != nil {
		return nil, err
	}
	base, err := url.Parse(q.URL)
	if err != nil {
		return nil, err
	}
	address := base.JoinPath("api/v1/query")
	parameters := address.Query()
	parameters.Set("query", q.Query)
	address.RawQuery = parameters.Encode()

	return func(ctx context.Context) error {
		var body bytes.Buffer
		status, err := load.Get(ctx, http.DefaultTransport, address.String(), headers, &body)
		if err != nil {
			return load.Unsure{Err: err}
		}
		switch holds, err := returnsAnything(body.Bytes()); {
		case err != nil:
			return load.Unsure{Err: fmt.Errorf("status %d: %w", status, err)}
		case holds == wanted:
			return nil
		case holds:
			return load.Failure{Cause: record.BadStatus, Text: "the condition holds"}
		}
		return load.Failure{Cause: record.BadStatus, Text: "the query returns nothing"}
	}, nil
}

func returnsAnything(body []byte) (bool, error) {
	var answer struct {
		Status, Error string
		Data          struct {
			ResultType string
			Result     []json.RawMessage
		}
	}
	switch err := json.Unmarshal(body, &answer); {
	case err != nil, answer.Status == "":
		return false, errors.New("the answer is not from Prometheus")
	case answer.Status != "success":
		return false, errors.New(answer.Error)
	case answer.Data.ResultType == "scalar":
		return len(answer.Data.Result) == 2 && string(answer.Data.Result[1]) != `"0"`, nil
	}
	return len(answer.Data.Result) > 0, nil
}
