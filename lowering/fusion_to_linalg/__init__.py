"""fusion -> upstream MLIR's linalg on tensors."""
