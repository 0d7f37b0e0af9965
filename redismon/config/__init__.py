"""The configuration: schema, loading, target URLs and secrets."""
