# v1beta1 is not the version that is stored, so the queues pass through the conversion webhook.
apiVersion: kueue.x-k8s.io/v1beta1
kind: ResourceFlavor
metadata:
  name: plain
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata:
  name: shared
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: plain
          resources:
            - {name: cpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: LocalQueue
metadata:
  name: team
spec:
  clusterQueue: shared
---
apiVersion: batch/v1
kind: Job
metadata:
  name: work
  labels:
    kueue.x-k8s.io/queue-name: team
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: work
          image: never-pulled.invalid/work
          resources:
            requests: {cpu: 1}
