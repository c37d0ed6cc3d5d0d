# Fault tolerance is what gives a RayCluster a finalizer, and a Job that cleans up its Redis.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tolerant
spec:
  gcsFaultToleranceOptions:
    redisAddress: redis.invalid:6379
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - {name: head, image: never-pulled.invalid/ray}
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 1
      maxReplicas: 1
      rayStartParams: {}
      template:
        spec:
          containers:
            - {name: worker, image: never-pulled.invalid/ray}
