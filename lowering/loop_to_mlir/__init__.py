"""The conversion from the loop level to upstream MLIR's dialects."""
