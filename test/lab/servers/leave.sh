# A preStop hook. It removes the label "serving" from its own pod, which takes the pod out of its Service.
account=/var/run/secrets/kubernetes.io/serviceaccount
curl -sS -o /dev/null --max-time 3 --cacert $account/ca.crt -H "Authorization: Bearer $(cat $account/token)" \
  -X PATCH -H 'Content-Type: application/merge-patch+json' -d '{"metadata":{"labels":{"serving":null}}}' \
  "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(cat $account/namespace)/pods/$HOSTNAME"
sleep 2
