apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lockers.depot.example}
spec:
  group: depot.example
  scope: Namespaced
  names: {kind: Locker, plural: lockers}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: lockers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lockers}
spec:
  selector: {matchLabels: {app: lockers}}
  template:
    metadata: {labels: {app: lockers}}
    spec: {containers: [{name: manager, image: never-pulled.invalid/lockers}]}
