apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tenants.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Tenant, plural: tenants}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: janitor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: janitor, namespace: default}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: janitor, namespace: default}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: janitor, namespace: default}
spec:
  selector:
    matchLabels: {app: janitor}
  template:
    metadata:
      labels: {app: janitor}
    spec:
      serviceAccountName: janitor
      containers: [{name: manager, image: janitor.invalid/manager}]
