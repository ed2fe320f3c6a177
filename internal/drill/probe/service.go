package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"github.com/spotchaos/spotchaos/internal/cluster/kube"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/scenarios"
)

// throughAPIServer asks a Service by services/proxy, which picks one of its ready endpoints for each request.
func throughAPIServer(
	ctx context.Context, conn *kube.Connection, service scenarios.ServiceTarget, p scenarios.Probe,
) (check, error) {
	if slices.ContainsFunc(p.Headers, func(h scenarios.Header) bool {
		name := strings.ToLower(h.Name)
		return name == "authorization" || name == "host" || strings.HasPrefix(name, "impersonate-")
	}) {
		return nil, errkind.BadInput("the API server would take an Authorization, Host or Impersonate header for its " +
			"own; probe an http:// address instead")
	}
	port, err := portOf(ctx, conn, service)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(conn.Config)
	if err != nil {
		return nil, err
	}
	base := conn.Client.CoreV1().RESTClient().Get().Namespace(service.Namespace).Resource("services").
		Name(service.Name + ":" + port).SubResource("proxy").URL()
	return askProxy(transport, base.String()+"/"+strings.TrimPrefix(service.Path, "/"), p)
}

func askProxy(transport http.RoundTripper, address string, p scenarios.Probe) (check, error) {
	headers, err := headersOf(p.Headers)
	return func(ctx context.Context) error {
		var body bytes.Buffer
		status, err := fetch(ctx, transport, address, headers, &body)
		switch {
		// A request that times out may hang on a dead pod. One that is cut off never got past the API server.
		case errors.As(err, &noAnswer{}) && ctx.Err() == nil:
			return unsure{err}
		case status >= http.StatusInternalServerError && tunnelFailed(body.Bytes()):
			return unsure{errors.New("the API server has no tunnel to the cluster's network (konnectivity)")}
		}
		return cmp.Or(err, checkStatus(p, status))
	}, err
}

// tunnelErrors are konnectivity's own. A pod that is down gives "connection refused" or a timeout instead.
// https://github.com/kubernetes-sigs/apiserver-network-proxy/tree/master/konnectivity-client/pkg/client
var tunnelErrors = []string{"No agent available", "tunnel closed", "tunnel is closed", "dial closed", "rpc error"}

// tunnelFailed reports whether a response is the API server's Status, and blames the tunnel. A drill can cause
// that, by disrupting a konnectivity agent, while the application is well.
func tunnelFailed(body []byte) bool {
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Kind != "Status" {
		return false
	}
	return slices.ContainsFunc(tunnelErrors, func(text string) bool { return strings.Contains(status.Message, text) })
}

func portOf(ctx context.Context, conn *kube.Connection, target scenarios.ServiceTarget) (string, error) {
	services, err := conn.Client.CoreV1().Services(target.Namespace).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", target.Name).String()})
	if err != nil {
		return "", conn.Explain(err)
	}
	if len(services.Items) == 0 {
		return "", errkind.Refused("there is no Service %s in namespace %s; write service://NAME.NAMESPACE", target.Name,
			target.Namespace)
	}
	ports := services.Items[0].Spec.Ports
	i := slices.IndexFunc(ports, func(p corev1.ServicePort) bool {
		return target.Port == "" || target.Port == p.Name || target.Port == strconv.Itoa(int(p.Port))
	})
	if i < 0 {
		return "", errkind.Refused("Service %s/%s has no port %q", target.Namespace, target.Name, target.Port)
	}
	return strconv.Itoa(int(ports[i].Port)), nil
}
