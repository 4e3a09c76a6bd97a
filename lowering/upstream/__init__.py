"""Writing ops of upstream MLIR's dialects, which both conversions out of our IR do."""
