"""From a config to a record: the registry, the store of results, stamps and W&B."""
