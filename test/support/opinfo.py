"""PyTorch's own `OpInfo` samples, through the strict back end and against eager PyTorch.

    python -m support.opinfo [NAME ...] [--backend interpreter]

A name is that of an `OpInfo`. Without any, it runs those that stand for the Core ATen ops.
"""

import argparse
import sys
import warnings
from collections import defaultdict

import torch
from torch.testing._internal import common_methods_invocations as samples_of_pytorch
from torch.utils import _pytree

from fusewright.torch_backend.backend import compile_graph

DTYPES = (torch.float32, torch.int64)
F = "nn.functional."
# The `OpInfo`s that reach a Core ATen op, where none has its name.
_REACHED_BY = {
    "_adaptive_avg_pool2d": [F + "adaptive_avg_pool2d"],
    "_adaptive_avg_pool3d": [F + "adaptive_avg_pool3d"],
    "_cdist_forward": ["cdist"],
    "_embedding_bag": [F + "embedding_bag"],
    "_fft_c2r": ["fft.irfft", "fft.irfftn"],
    "_fft_r2c": ["fft.rfft", "fft.rfftn"],
    "_local_scalar_dense": ["item"],
    "_log_softmax": ["log_softmax"],
    "_native_batch_norm_legit_no_training": [F + "batch_norm"],
    "_pdist_forward": [F + "pdist"],
    "_softmax": ["softmax"],
    "_to_copy": ["double", "float", "long", "bool"],
    "alias": ["alias_copy"],
    "col2im": [],
    "convolution": [f"{F}conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)],
    "copy": [],
    "index": ["__getitem__"],
    "max_pool2d_with_indices": [F + "max_pool2d"],
    "max_pool3d_with_indices": [F + "max_pool3d"],
    "native_dropout": [],
    "native_group_norm": [F + "group_norm"],
    **{f"{kind}_pad{n}d": [F + "pad"] for kind in ("reflection", "replication") for n in (1, 2, 3)},
    "sym_is_contiguous": [],
    "sym_numel": [],
    "sym_size": [],
    "sym_storage_offset": [],
    "sym_stride": [],
    "upsample_bilinear2d": [F + "upsample_bilinear", F + "interpolate"],
    "upsample_nearest2d": [F + "upsample_nearest", F + "interpolate"],
}
# They draw from PyTorch's generator, so they are left to it.
RANDOM = ("rand", "randn", "randperm")
# Samples in one graph. Each compile has a cost of its own, and a large graph is slow to trace.
_BATCH = 24

# Dynamo cannot trace this wrapper, and nothing here draws.
samples_of_pytorch.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
_BY_NAME = defaultdict(list)
for _info in samples_of_pytorch.op_db:
    _BY_NAME[_info.name].append(_info)


def core_ops():
    """The names of the Core ATen ops, without their overloads."""
    names = (name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    found = set()
    for name, _, overload in (name.removeprefix("aten::").partition(".") for name in names):
        if torch.Tag.core in getattr(getattr(torch.ops.aten, name), overload or "default").tags:
            found.add(name)
    return sorted(found)


def for_inference():
    """The names of the `OpInfo`s of each op that inference uses. A few ops have none."""
    names = [name for name in core_ops() if not name.endswith("_backward") and name not in RANDOM]
    return {x: _REACHED_BY.get(x, [x if x in _BY_NAME else F + x]) for x in names}


def names_for_inference():
    return sorted({name for names in for_inference().values() for name in names})


def _flat(result):
    return [x for x in _pytree.tree_leaves(result) if x is not None]


def _compare(name, found, expected):
    for got, wanted in zip(_flat(found), _flat(expected), strict=True):
        got, wanted = torch.as_tensor(got), torch.as_tensor(wanted)
        if name.startswith("empty"):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        elif wanted.is_floating_point() or wanted.is_complex():
            finite = wanted[wanted.isfinite()].abs()
            scale = finite.max().item() if finite.numel() else 0
            torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-5 * scale, equal_nan=True)
        else:
            torch.testing.assert_close(got, wanted)


def _top(x, k, axis=-1, *flags):
    """Which of several equal elements it names is open, so this gives what it names."""
    values, places = torch.topk(x, k, axis, *flags)
    repeats = torch.zeros_like(x).scatter_add(axis, places, torch.ones_like(x)) > 1
    return values, x.gather(axis, places), repeats


def _resized(x, shape):
    """Dynamo refuses the method, but not the op. The elements that it adds may be anything."""
    resized = torch.ops.aten.resize_(x.clone(), shape)
    return resized.flatten()[: x.numel()], torch.ones_like(resized)


_REWRITTEN = {"topk": _top, "resize_": _resized}


def _check(info, samples, options):
    op = _REWRITTEN.get(info.name, info.op)

    def run(calls):
        return [op(x, *args, **kwargs) for x, args, kwargs in calls]

    torch._dynamo.reset()
    compiled = torch.compile(
        run, backend=compile_graph, options=options, fullgraph=True, dynamic=False
    )
    calls = [(sample.input, sample.args, sample.kwargs) for sample in samples]
    expected = run(_pytree.tree_map_only(torch.Tensor, _copy, calls))
    _compare(info.name, compiled(_pytree.tree_map_only(torch.Tensor, _copy, calls)), expected)


def _copy(x):
    """With the same strides and the same memory around it."""
    storage = x.untyped_storage().clone()
    return x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())


def failures(name, **options):
    """How many samples the `OpInfo`s of a name have, and what went wrong with each that failed."""
    count, found = 0, []
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        for info in _BY_NAME[name]:
            for dtype in (x for x in DTYPES if x in info.supported_dtypes("cpu")):
                torch.manual_seed(0)
                samples = list(info.sample_inputs("cpu", dtype))
                count += len(samples)
                waiting = [samples[n : n + _BATCH] for n in range(0, len(samples), _BATCH)]
                while waiting:
                    try:
                        _check(info, batch := waiting.pop(), {"strict": True, **options})
                    except Exception as error:
                        if len(batch) > 1:
                            waiting += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                        else:
                            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
                            found.append(f"{info.full_name} {batch[0].summary()[:300]}: {cause}")
    return count, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--backend", default="c")
    args = parser.parse_args()
    names = args.names or names_for_inference()
    total = wrong = 0
    for name in names:
        count, found = failures(name, backend=args.backend)
        total, wrong = total + count, wrong + len(found)
        print(f"{name}: {count - len(found)} of {count}", *found[:3], sep="\n  ", flush=True)
    print(f"{total - wrong} of {total} samples pass")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
