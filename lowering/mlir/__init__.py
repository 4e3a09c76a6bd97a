"""The loop dialect in upstream MLIR's dialects."""
