"""Finding a pass by its name without importing all the others.

`pipeline` imports every pass, which takes `fusewright-opt` longer than a few passes on a small file
do. Text that only lists passes needs no planning, so it need not wait for that.
"""

from __future__ import annotations

from importlib import import_module

from xdsl.passes import ModulePass
from xdsl.transforms import get_all_passes

from fusewright.core import extensions
from fusewright.pass_manager import syntax

# The names of the passes in each module.
_MODULES = {
    "lowering.fusion_to_linalg.convert": "convert-fusion-to-linalg",
    "lowering.fusion_to_tile.convert": "convert-fusion-to-tile",
    "lowering.graph_to_fusion.convert": "convert-graph-to-fusion",
    "lowering.loop_to_mlir.convert": "convert-loops-to-mlir",
    "lowering.tile_to_loop.added": "lower-added-ops",
    "lowering.tile_to_loop.convert": "convert-tile-to-loops",
    "transforms.calls.inline": "inline-kernels",
    "transforms.calls.outline": "outline-kernels",
    "transforms.fusion.division": "divide-late",
    "transforms.fusion.fuse": "fuse",
    "transforms.fusion.halves": "store-halves",
    "transforms.fusion.joins": "join-in-place",
    "transforms.fusion.layouts": "choose-layouts",
    "transforms.fusion.listed": "check-groups fuse-as-listed",
    "transforms.fusion.parts": "fuse-epilogues fuse-layout-casts fuse-requantisation",
    "transforms.fusion.requests": "set-schedule",
    "transforms.fusion.scatters": "scatter-in-place",
    "transforms.fusion.schedule": "choose-blocks choose-winograd",
    "transforms.fusion.views": "make-views",
    "transforms.graph.algebra": "multiply-by-reciprocals simplify",
    "transforms.graph.attributes": "constants-to-attributes",
    "transforms.graph.batch_norm": "expand-norm fold-conv-add-norm fold-conv-norm",
    "transforms.graph.casts": "collapse-casts remove-idle-casts",
    "transforms.graph.cleanup": "fold-constants merge-duplicates remove-dead-code",
    "transforms.graph.compression": "compress-weights",
    "transforms.graph.concats": "group-split-convs tidy-concats",
    "transforms.graph.conv_transpose": "conv-transpose-to-conv",
    "transforms.graph.convolutions": "conv-to-matmul fold-into-conv",
    "transforms.graph.filters": "group-filters ungroup-filters",
    "transforms.graph.integer_products": "use-integer-products",
    "transforms.graph.narrowing": "narrow-int64",
    "transforms.graph.packing": "pack-weights",
    "transforms.graph.pools": "separate-pools",
    "transforms.graph.quantizing": "quantize-weights",
    "transforms.graph.requantizing": "merge-scales skip-bytes",
    "transforms.graph.siblings": "merge-products",
    "transforms.graph.sizes": "settle-sizes",
    "transforms.graph.state": "keep-state-in-place",
    "transforms.loop.checks": "hoist-checks",
    "transforms.loop.interchange": "interchange",
    "transforms.loop.memory": "plan-memory",
    "transforms.loop.ordering": "order-loops",
    "transforms.loop.parallelize": "parallelize",
    "transforms.loop.sizes": "hoist-divisions name-sizes",
    "transforms.loop.straightening": "straighten-loops",
    "transforms.loop.sums": "block-sums",
    "transforms.loop.tile": "tile",
    "transforms.loop.transposes": "transpose-loads",
    "transforms.loop.unroll": "unroll",
    "transforms.loop.vectorize": "vectorize",
    "transforms.target": "set-target",
    "transforms.tile.axes": "merge-axes split-axes",
    "transforms.tile.blocks": "round-activations unpack-in-registers",
    "transforms.tile.borders": "cut-borders",
    "transforms.tile.columns": "keep-columns-whole",
    "transforms.tile.folding": "fold-constant-phases",
    "transforms.tile.locality": "reuse-buffers strip-mine",
    "transforms.tile.narrowing": "narrow-operands",
    "transforms.tile.padding": "pad-windows",
    "transforms.tile.pairs": "pair-products",
    "transforms.tile.panels": "pack-panels",
    "transforms.tile.prefetches": "prefetch-rows prefetch-weights",
    "transforms.tile.products": "form-products",
    "transforms.tile.registers": "choose-register-tiles split-depth",
    "transforms.tile.requests": "follow-schedule",
    "transforms.tile.rows": "pack-rows",
    "transforms.tile.sizes": "band-rows choose-tiles",
    "transforms.tile.spreading": "split-reductions",
    "transforms.tile.sweeps": "online-softmax",
    "transforms.tile.tables": "gather-rows",
    "transforms.tile.windows": "inline-windows",
    "transforms.tile.winograd": "expand-winograd",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def _named(name: str) -> type[ModulePass] | None:
    if name not in _HOMES:
        of_xdsl = get_all_passes().get(name)
        return of_xdsl() if of_xdsl else None
    members = vars(import_module(f"fusewright.{_HOMES[name]}")).values()
    passes = (x for x in members if isinstance(x, type) and issubclass(x, ModulePass))
    return next(step for step in passes if getattr(step, "name", None) == name)


def listed(text: str) -> list[ModulePass] | None:
    """The passes of some text, or None if it takes `planning` to say what the text means."""
    if extensions.current() != extensions.Extensions():
        return None
    steps = []
    for call in syntax.calls(text, "the pipeline"):
        if (kind := _named(call.name.text)) is None:
            return None
        steps.append(syntax.instance(kind, call))
    return steps
