# It needs the Dask operator, and the secrets tensorbg-tls and tensorbg-s3; see ../README.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tensorbg
data:
  cameras.toml: |
    timezone = "UTC"

    scheduler = "tls://tensorbg-scheduler:8786"
    tls_ca_file = "/tls/tls.crt"
    tls_cert = "/tls/tls.crt"
    tls_key = "/tls/tls.key"

    [cameras.gate]
    sources = ["s3://recordings/gate"]
    output = "s3://results/gate"
---
# Dask always serves HTTP without a password, so that stays on each pod's own loopback. The operator needs it to
# remove workers, so do not lower `replicas`, set `idleTimeout` or add a DaskAutoscaler.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: tensorbg
spec:
  scheduler:
    metadata:
      labels: &labels
        app.kubernetes.io/name: tensorbg
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: tensorbg
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
    spec:
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: registry.example.com/tensorbg:latest
          command:
            - dask
            - scheduler
            - --host=0.0.0.0
            - --port=8786
            - --protocol=tls
            - --tls-ca-file=/tls/tls.crt
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --no-dashboard
            - --dashboard-address=127.0.0.1:8787
          ports:
            - {name: tcp-comm, containerPort: 8786}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: home, mountPath: /home/tensorbg}
            - {name: tmp, mountPath: /tmp}
      volumes: &volumes
        - {name: tls, secret: {secretName: tensorbg-tls, defaultMode: 288}} # 0440
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  worker:
    replicas: 8
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      securityContext: *pod-security
      containers:
        - name: worker
          image: registry.example.com/tensorbg:latest
          command:
            - dask
            - worker
            - tls://tensorbg-scheduler:8786
            - --name=$(DASK_WORKER_NAME)
            - --protocol=tls
            - --tls-ca-file=/tls/tls.crt
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
            - --nthreads=1
            - --memory-limit=2GiB
            - --no-nanny # Kubernetes restarts it
          env:
            - {name: OMP_NUM_THREADS, value: "1"}
          envFrom:
            - secretRef: {name: tensorbg-s3}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: *container-security
          volumeMounts: *mounts
      volumes: *volumes
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tensorbg-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  # With Forbid, a job that is stuck on a lost node would skip every later night. A run that is replaced resumes.
  concurrencyPolicy: Replace
  jobTemplate:
    spec:
      backoffLimit: 0 # a run makes its own retries, and a second one would hide that the first was partial
      template:
        metadata:
          labels:
            app.kubernetes.io/name: tensorbg
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: nightly
              image: registry.example.com/tensorbg:latest
              command: [tensorbg, nightly, /etc/tensorbg/cameras.toml, --once]
              envFrom:
                - secretRef: {name: tensorbg-s3}
                - secretRef: {name: tensorbg-messages, optional: true} # the variables that `notify` names
              resources:
                requests: {cpu: "1", memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/tensorbg, readOnly: true}
                - {name: tls, mountPath: /tls, readOnly: true}
                - {name: home, mountPath: /home/tensorbg}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: config, configMap: {name: tensorbg}}
            - {name: tls, secret: {secretName: tensorbg-tls, defaultMode: 288}} # 0440
            - {name: home, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
---
# A second lock besides TLS: only these pods may call each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tensorbg
spec:
  podSelector: &ours
    matchLabels:
      app.kubernetes.io/name: tensorbg
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *ours
