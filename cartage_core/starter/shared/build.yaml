# What Dagster+ bundles. It does not honour .gitignore, so deploy from a clean checkout:
# .env and .cartage/secrets.yaml would be uploaded too.
directory: .
# For a Hybrid deployment, add your image registry:
# registry: registry.example.com/cartage
