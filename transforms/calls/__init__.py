"""Passes that move kernels into functions of their own, and back."""
