apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.batch.example.com}
spec:
  group: batch.example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {priority: {type: integer}, className: {type: string}, paused: {type: boolean}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
