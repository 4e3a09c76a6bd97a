"""MLIR's linalg on tensors, with the `tensor`, `arith` and `math` ops around it."""
