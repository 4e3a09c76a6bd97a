"""`fusewright reduce`: from a model that fails to a few nodes that do."""
