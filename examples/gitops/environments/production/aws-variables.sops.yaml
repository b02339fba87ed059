# Made up: it has the shape that `sops --encrypt` gives, and no key decrypts it. Replace it with your own.
apiVersion: v1
kind: Secret
metadata:
  name: aws-variables
  namespace: capa-system
stringData:
  AWS_B64ENCODED_CREDENTIALS: ENC[AES256_GCM,data:bWFkZS11cC1wcm9kdWN0aW9u,iv:bWFkZS11cA==,tag:bWFkZS11cA==,type:str]
sops:
  age:
    - recipient: age1-made-up-recipient-for-production
      enc: made up
  encrypted_regex: ^(data|stringData)$
  mac: ENC[AES256_GCM,data:bWFkZS11cA==,iv:bWFkZS11cA==,tag:bWFkZS11cA==,type:str]
  version: 3.9.0
