"""PyTorch's graphs of ATen ops.

Only `capture`, `decompositions`, `exported` and `memory` import torch.
"""
