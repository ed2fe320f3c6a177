package faultproxy

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// Request is one request as it arrived.
type Request struct {
	At           time.Time
	Method, Path string
	Query        url.Values
	Body         []byte
	// Resource is as RBAC spells it, such as "pods" or "pods/eviction". It is empty for /version and discovery.
	Resource, Namespace, Name string
}

func read(incoming *http.Request) (Request, error) {
	r := Request{At: time.Now(), Method: incoming.Method, Path: incoming.URL.Path, Query: incoming.URL.Query()}
	r.locate()
	var err error
	r.Body, err = io.ReadAll(incoming.Body)
	incoming.Body = io.NopCloser(bytes.NewReader(r.Body))
	return r, err
}

func (r *Request) locate() {
	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	prefix, isAPI := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if !isAPI || len(parts) <= prefix {
		return
	}
	if parts = parts[prefix:]; parts[0] == "namespaces" && len(parts) > 2 {
		r.Namespace, parts = parts[1], parts[2:]
	}
	r.Resource = parts[0]
	if len(parts) > 1 {
		r.Name = parts[1]
	}
	if len(parts) > 2 {
		r.Resource += "/" + parts[2]
	}
}

func (r Request) String() string { return r.Method + " " + r.Path }

// IsWatch reports whether the request opens a watch.
func (r Request) IsWatch() bool { return r.Query.Get("watch") == "true" }

// IsWrite reports whether the request could change the cluster.
// Questions about access, dry runs and port-forwards cannot.
func (r Request) IsWrite() bool {
	asksOnly := strings.HasPrefix(r.Resource, "selfsubject") || r.Resource == "pods/portforward"
	return r.Method != http.MethodGet && !asksOnly && !r.isDryRun()
}

// A delete and an eviction carry their options in the body.
func (r Request) isDryRun() bool {
	switch body := r.Object().(type) {
	case *policyv1.Eviction:
		if body.DeleteOptions != nil && len(body.DeleteOptions.DryRun) > 0 {
			return true
		}
	case *metav1.DeleteOptions:
		return len(body.DryRun) > 0
	}
	return r.Query.Has("dryRun")
}

// Object decodes the body, whether JSON or protobuf. It is nil for a patch, or for no body.
func (r Request) Object() runtime.Object {
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(r.Body, nil, nil)
	if err != nil {
		return nil
	}
	return object
}
