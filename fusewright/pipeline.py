"""The passes, in order, and by name. The pass manager plans a compile from these.

A built-in pass never places itself, as a plug-in's does, so `LEVELS` is the whole default pipeline.
A new rewrite that joins the `rules` or `patterns` of a pass needs no change here.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from xdsl.passes import ModulePass

from fusewright.core import extensions
from fusewright.core.errors import OptionError, nearest
from fusewright.lowering.fusion_to_linalg.convert import ConvertFusionToLinalg
from fusewright.lowering.fusion_to_tile.convert import ConvertFusionToTile
from fusewright.lowering.graph_to_fusion.convert import ConvertGraphToFusion
from fusewright.lowering.loop_to_mlir.convert import ConvertLoopsToMlir
from fusewright.lowering.tile_to_loop.added import LowerAddedOps
from fusewright.lowering.tile_to_loop.convert import ConvertTileToLoops
from fusewright.transforms.calls.inline import InlineKernels
from fusewright.transforms.calls.outline import OutlineKernels
from fusewright.transforms.dead_code import RemoveDeadCode
from fusewright.transforms.fusion.blocks import ChooseBlocks
from fusewright.transforms.fusion.division import DivideLate
from fusewright.transforms.fusion.fuse import Fuse
from fusewright.transforms.fusion.halves import StoreHalves
from fusewright.transforms.fusion.joins import JoinInPlace
from fusewright.transforms.fusion.layouts import ChooseLayouts
from fusewright.transforms.fusion.listed import CheckGroups, FuseAsListed
from fusewright.transforms.fusion.parts import PARTS
from fusewright.transforms.fusion.requests import SetSchedule
from fusewright.transforms.fusion.scatters import ScatterInPlace
from fusewright.transforms.fusion.views import MakeViews
from fusewright.transforms.fusion.winograd import ChooseWinograd
from fusewright.transforms.graph.algebra import MultiplyByReciprocals, Simplify
from fusewright.transforms.graph.attributes import ConstantsToAttributes
from fusewright.transforms.graph.batch_norm import ExpandNorm, FoldConvAddNorm, FoldConvNorm
from fusewright.transforms.graph.casts import CollapseCasts, RemoveIdleCasts
from fusewright.transforms.graph.compression import CompressWeights
from fusewright.transforms.graph.concats import GroupSplitConvs, TidyConcats
from fusewright.transforms.graph.conv_transpose import ConvTransposeToConv
from fusewright.transforms.graph.convolutions import ConvToMatMul, FoldIntoConv
from fusewright.transforms.graph.duplicates import MergeDuplicates
from fusewright.transforms.graph.filters import GroupFilters, UngroupFilters
from fusewright.transforms.graph.folding import FoldConstants
from fusewright.transforms.graph.integer_products import UseIntegerProducts
from fusewright.transforms.graph.narrowing import NarrowIndices
from fusewright.transforms.graph.packing import PackWeights
from fusewright.transforms.graph.pools import SeparatePools
from fusewright.transforms.graph.quantizing import QuantizeWeights
from fusewright.transforms.graph.requantizing import MergeScales, SkipBytes
from fusewright.transforms.graph.siblings import MergeProducts
from fusewright.transforms.graph.sizes import SettleSizes
from fusewright.transforms.graph.state import KeepStateInPlace
from fusewright.transforms.loop.checks import HoistChecks
from fusewright.transforms.loop.interchange import Interchange
from fusewright.transforms.loop.memory import PlanMemory
from fusewright.transforms.loop.ordering import OrderLoops
from fusewright.transforms.loop.parallelize import Parallelize
from fusewright.transforms.loop.sizes import HoistDivisions, NameSizes
from fusewright.transforms.loop.straightening import StraightenLoops
from fusewright.transforms.loop.sums import BlockSums
from fusewright.transforms.loop.tile import Tile
from fusewright.transforms.loop.transposes import TransposeLoads
from fusewright.transforms.loop.unroll import Unroll
from fusewright.transforms.loop.vectorize import Vectorize
from fusewright.transforms.passes import FunctionPass
from fusewright.transforms.target import SetTarget
from fusewright.transforms.tile.axes import MergeAxes, SplitAxes
from fusewright.transforms.tile.blocks import RoundActivations, UnpackInRegisters
from fusewright.transforms.tile.borders import CutBorders
from fusewright.transforms.tile.columns import KeepColumnsWhole
from fusewright.transforms.tile.folding import FoldConstantPhases
from fusewright.transforms.tile.locality import ReuseBuffers, StripMine
from fusewright.transforms.tile.narrowing import NarrowOperands
from fusewright.transforms.tile.padding import PadWindows
from fusewright.transforms.tile.pairs import PairProducts
from fusewright.transforms.tile.panels import PackPanels
from fusewright.transforms.tile.prefetches import PrefetchRows, PrefetchWeights
from fusewright.transforms.tile.products import FormProducts
from fusewright.transforms.tile.registers import ChooseRegisterTiles, SplitDepth
from fusewright.transforms.tile.requests import FollowSchedule
from fusewright.transforms.tile.rows import PackRows
from fusewright.transforms.tile.sizes import BandRows, ChooseTiles
from fusewright.transforms.tile.spreading import SplitReductions
from fusewright.transforms.tile.sweeps import OnlineSoftmax
from fusewright.transforms.tile.tables import GatherRows
from fusewright.transforms.tile.windows import InlineWindows
from fusewright.transforms.tile.winograd import ExpandWinograd

# The levels from the top down, as `options.LEVELS` names them, with the passes that end at each.
# A level has the name of its dialect, and its list has the conversion that `gives` it.
LEVELS: dict[str, list[type[FunctionPass]]] = {
    "graph": [
        # Rewrites ask whether a value has other users, so dead ones go first.
        RemoveDeadCode,
        # Folding would turn quantised weights into floats.
        UseIntegerProducts,
        # It would also part a transposed table from the embedding that shares it.
        QuantizeWeights,
        RemoveDeadCode,
        FoldConstants,
        MergeDuplicates,
        SettleSizes,
        RemoveIdleCasts,
        CollapseCasts,
        # The two passes that know BatchNorm come before the algebra that takes it apart.
        FoldConvNorm,
        FoldConvAddNorm,
        FoldIntoConv,
        ExpandNorm,
        # Convolutions change their form only once all is folded into them.
        GroupSplitConvs,
        TidyConcats,
        UngroupFilters,
        ConvTransposeToConv,
        ConvToMatMul,
        # The rewrites leave their arithmetic on weights to this.
        FoldConstants,
        Simplify,
        MergeScales,
        SkipBytes,
        SeparatePools,
        MultiplyByReciprocals,
        NarrowIndices,
        ConstantsToAttributes,
        KeepStateInPlace,
        MergeProducts,
        PackWeights,
        # Folding would undo these two.
        GroupFilters,
        CompressWeights,
    ],
    "fusion": [
        ConvertGraphToFusion,
        Fuse,
        DivideLate,
        # Only tensors that fusion keeps need a storage type and a layout.
        StoreHalves,
        ChooseLayouts,
        # Whether a copy keeps the order depends on the layouts.
        MakeViews,
        JoinInPlace,
        ScatterInPlace,
        # The block depends on how many rows there are, and Winograd's algorithm has fewer.
        ChooseWinograd,
        ChooseBlocks,
    ],
    "tile": [
        # From here on, equal kernels are one function, which each pass sees once.
        OutlineKernels,
        ConvertFusionToTile,
        # First what is computed: the algorithms, and the copies that they need.
        ExpandWinograd,
        # Packing a transformed filter is then one more copy of a constant.
        FoldConstantPhases,
        SplitAxes,
        KeepColumnsWhole,
        FormProducts,
        InlineWindows,
        PadWindows,
        GatherRows,
        UnpackInRegisters,
        RoundActivations,
        NarrowOperands,
        PairProducts,
        # The panels follow the order of the depth axes, which the rows decide.
        PackRows,
        PackPanels,
        FoldConstantPhases,
        OnlineSoftmax,
        # Packing has made new phases. It needed to see the windows, which merging hides.
        SplitAxes,
        MergeAxes,
        SplitReductions,
        # Then how it runs, from the registers outward.
        ChooseRegisterTiles,
        FollowSchedule,
        SplitDepth,
        ChooseTiles,
        BandRows,
        ReuseBuffers,
        PrefetchWeights,
        PrefetchRows,
        # It counts the locals that are left after reuse.
        StripMine,
        CutBorders,
    ],
    "loop": [
        ConvertTileToLoops,
        LowerAddedOps,
        NameSizes,
        OrderLoops,
        StraightenLoops,
        Vectorize,
        TransposeLoads,
        Unroll,
        # Only now is it known how many steps each running sum takes.
        BlockSums,
        # The passes before it leave loops that define names alone.
        HoistDivisions,
        HoistChecks,
        PlanMemory,
    ],
}

# Conversions across several levels, by name, with the level that each takes and the one it gives.
# Such a name is a pipeline: the list above, from the next level to the last conversion. The
# pipeline of the level that it gives starts with it, and skips the levels that the IR has reached.
LONG_CONVERSIONS = {"convert-fusion-to-loops": ("fusion", "loop")}


# The passes that run only where an option, or a pipeline's text, asks for them.
ON_REQUEST: list[type[ModulePass]] = [
    SetTarget,
    SetSchedule,
    FuseAsListed,
    CheckGroups,
    InlineKernels,
    Tile,
    Interchange,
    Parallelize,
    ConvertFusionToLinalg,
    ConvertLoopsToMlir,
]


def built_in() -> list[type[FunctionPass]]:
    """The passes of the default pipeline, and the parts of `fuse`."""
    return list(dict.fromkeys(step for steps in (*LEVELS.values(), PARTS) for step in steps))


def all_passes() -> list[type[FunctionPass]]:
    """The built-in passes, and the plug-ins' own."""
    added = extensions.current().passes.values()
    return list(dict.fromkeys([*built_in(), *(x for x in added if issubclass(x, FunctionPass))]))


def by_name() -> dict[str, type[ModulePass]]:
    """Every pass, by its name and by its report name."""
    known: dict[str, type[ModulePass]] = {}
    for step in (*all_passes(), *ON_REQUEST, *extensions.current().passes.values()):
        for name in filter(None, (step.name, getattr(step, "report_name", ""))):
            if known.setdefault(name, step) is not step:
                raise OptionError(f"a plug-in adds the pass {name!r}, which exists; rename it")
    return known


def disabled_passes(names: Iterable[str]) -> set[Any]:
    """The classes of some passes, or of plug-ins' fusion policies, which may all be left out."""
    known = {name: step for name, step in by_name().items() if step not in ON_REQUEST}
    known |= extensions.current().policies
    optional = [name for name, step in known.items() if getattr(step, "optional", True)]
    for name in (names := list(names)):
        if name not in known and name not in LONG_CONVERSIONS:
            listed = nearest(str(name), optional)
            raise OptionError(f"there is no pass {name!r} to disable; the nearest are {listed}")
        if name not in optional:
            raise OptionError(f"the pass {name!r} cannot be disabled: nothing runs without it")
    return {known[name] for name in names}
