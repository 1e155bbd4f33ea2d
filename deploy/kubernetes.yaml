# A job for the Dask Kubernetes operator: it starts a cluster, runs the command, and removes the cluster on success.
# Push the image of deploy/Dockerfile to your registry and name it below. Put the model and the images on a
# ReadWriteMany claim called gigactf-data, or use s3:// paths and a secret called gigactf-s3 with AWS_* values.
#   kubectl apply -f deploy/kubernetes.yaml
#   kubectl logs -f gigactf-runner
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: gigactf
spec:
  job:
    spec:
      restartPolicy: Never  # a bad image would fail every time; delete and apply the job again to continue
      automountServiceAccountToken: false
      securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      volumes: &volumes
        - {name: data, persistentVolumeClaim: {claimName: gigactf-data}}
      containers:
        - name: job
          image: &image gigactf:0.1.0
          args: [gigactf, label, my.model, slides, -o, out, --scheduler, $(DASK_SCHEDULER_ADDRESS)]
          env:
            - {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 600s}  # the scheduler's pod may start later
          envFrom: &credentials
            - secretRef: {name: gigactf-s3, optional: true}
          volumeMounts: &mounts
            - {name: data, mountPath: /data}
  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
        service:
          type: ClusterIP
          selector: {dask.org/cluster-name: gigactf, dask.org/component: scheduler}
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
      worker:
        replicas: 8
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          volumes: *volumes
          containers:
            - name: worker
              image: *image
              args: [dask, worker, --name, $(DASK_WORKER_NAME), --no-dashboard, --dashboard-address, "127.0.0.1:0"]
              envFrom: *credentials
              volumeMounts: *mounts
              resources:
                limits: {cpu: "2", memory: 4Gi}
---
# Whoever reaches a scheduler or a worker can run code on it, so only this job's own pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gigactf
spec:
  podSelector: &ours
    matchLabels: {dask.org/cluster-name: gigactf}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *ours
