{apiVersion: v1, kind: Namespace, metadata: {name: queues}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: queues, namespace: queues}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: queues}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: queues}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: queues}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queues}
subjects: [{kind: ServiceAccount, name: queues, namespace: queues}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: queues, namespace: queues}
spec:
  selector: {matchLabels: {app: queues}}
  template:
    metadata: {labels: {app: queues}}
    spec:
      serviceAccountName: queues
      containers: [{name: manager, image: "127.0.0.1:1/queues", ports: [{name: metrics, containerPort: 8080}]}]
