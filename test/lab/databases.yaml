# Real Redis and PostgreSQL. All nodes share the folder $DATA, which stands for a network volume.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      securityContext: {runAsUser: 65534}
      containers:
        - name: redis
          image: lab.test/busybox:1
          command: [/usr/bin/redis-server, --dir, /data, --appendonly, 'yes', --protected-mode, 'no']
          readinessProbe: {exec: {command: [/usr/bin/redis-cli, ping]}, periodSeconds: 1, timeoutSeconds: 5}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: usr, mountPath: /usr, readOnly: true}
            - {name: lib, mountPath: /lib, readOnly: true}
            - {name: lib64, mountPath: /lib64, readOnly: true}
            - {name: passwd, mountPath: /etc/passwd, readOnly: true}
      volumes:
        - {name: data, hostPath: {path: $DATA}}
        - {name: usr, hostPath: {path: /usr}}
        - {name: lib, hostPath: {path: /lib}}
        - {name: lib64, hostPath: {path: /lib64}}
        - {name: passwd, hostPath: {path: /etc/passwd}}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec: {selector: {app: redis}, ports: [{port: 6379}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      securityContext: {runAsUser: 65534}
      containers:
        - name: postgres
          image: lab.test/busybox:1
          command:
            - sh
            - -c
            - |
              PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
              [ -d /data/pg ] || { initdb --no-sync -U lab -D /data/pg && echo 'host all all all trust' >>/data/pg/pg_hba.conf; }
              postgres -D /data/pg -h '*' -k '' &
              trap 'kill -INT $!; wait; exit' TERM # the image's STOPSIGNAL
              wait
          readinessProbe: {exec: {command: [sh, -c, '/usr/lib/postgresql/*/bin/pg_isready -h 127.0.0.1']}, periodSeconds: 1, timeoutSeconds: 5}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: usr, mountPath: /usr, readOnly: true}
            - {name: lib, mountPath: /lib, readOnly: true}
            - {name: lib64, mountPath: /lib64, readOnly: true}
            - {name: passwd, mountPath: /etc/passwd, readOnly: true}
      volumes:
        - {name: data, hostPath: {path: $DATA}}
        - {name: usr, hostPath: {path: /usr}}
        - {name: lib, hostPath: {path: /lib}}
        - {name: lib64, hostPath: {path: /lib64}}
        - {name: passwd, hostPath: {path: /etc/passwd}}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec: {selector: {app: postgres}, ports: [{port: 5432}]}
