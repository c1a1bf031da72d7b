# Make the secret as secret.example.yaml says, name your image below, and then:
#
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [statefulset.yaml, services.yaml, disruption-budget.yaml]
images:
  - name: millrace
    newName: millrace
    newTag: latest
