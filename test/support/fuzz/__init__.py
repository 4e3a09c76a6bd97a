"""Differential testing: random ONNX graphs, compiled in random ways, against their oracles."""
