"""Comparing the torch.compile back end with eager PyTorch."""

import torch


def strictly(model, dynamic=None, **options):
    options = {"strict": True, **options}
    return torch.compile(
        model, backend="fusewright", fullgraph=True, dynamic=dynamic, options=options
    )


def agree(found, expected, check_stride=True):
    torch.testing.assert_close(
        found, expected, rtol=1e-4, atol=1e-5, equal_nan=True, check_stride=check_stride
    )


def check(model, *inputs, **options):
    """The compiled model, whose results have had eager PyTorch's values, types and strides."""
    compiled = strictly(model, **options)
    agree(compiled(*inputs), model(*inputs))
    return compiled
