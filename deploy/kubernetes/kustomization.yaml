# It needs the Secret `specbridge` and your image: see docs/containers.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  - name: specbridge
    newName: registry.example.com/specbridge
    newTag: 0.1.0
