# Deploys the demo to Dagster+; see docs/reference/deployment.md. The bundler ignores .gitignore, so use a clean checkout.
directory: .
