"""The conversions: from each level to the next, and out to upstream MLIR."""
