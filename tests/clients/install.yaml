# Each program in this folder is the same operator: a Note has a ConfigMap, which its finalizer deletes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.clients.example}
spec:
  group: clients.example
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: notes, namespace: notes-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: notes}
rules:
  - {apiGroups: ["", clients.example], resources: [configmaps, events, notes], verbs: ["*"]}
  - {apiGroups: ["", apiextensions.k8s.io], resources: [namespaces, customresourcedefinitions], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: notes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: notes}
subjects: [{kind: ServiceAccount, name: notes, namespace: notes-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notes, namespace: notes-system}
spec:
  selector: {matchLabels: {app: notes}}
  template:
    metadata: {labels: {app: notes}}
    spec: {serviceAccountName: notes, containers: [{name: manager, image: never-pulled.invalid/notes}]}
