apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: work
spec:
  entrypoint: python work.py
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
            - {name: head, image: never-pulled.invalid/ray}
