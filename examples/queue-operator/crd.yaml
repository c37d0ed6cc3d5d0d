apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.batch.example.com
spec:
  group: batch.example.com
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
    - name: v1
      served: true
      storage: true
      # No status subresource: kopf then marks a Queue as handled and as ready in one write,
      # and no crash can come between the two.
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [priority]
              properties:
                priority: {type: integer, minimum: 0, maximum: 1000}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
