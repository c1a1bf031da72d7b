# Not applied with the rest. Make it with your secret store, or with:
#
#   kubectl create secret generic millrace --from-literal=database-url=... \
#     --from-literal=database-password=... --from-literal=token="$(openssl rand -hex 24)"
apiVersion: v1
kind: Secret
metadata:
  name: millrace
stringData:
  # With no password, since arguments show in process listings.
  database-url: postgres://millrace@database:5432/millrace?sslmode=verify-full
  database-password: change-me
  token: change-me
