# Only the values are encrypted, so the check can still read each Secret's name and keys.
creation_rules:
  - path_regex: environments/staging/.*\.sops\.yaml$
    encrypted_regex: ^(data|stringData)$
    age: age1-made-up-recipient-for-staging
  - path_regex: environments/production/.*\.sops\.yaml$
    encrypted_regex: ^(data|stringData)$
    age: age1-made-up-recipient-for-production
