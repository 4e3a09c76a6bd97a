"""Choices that the cost models would not make for a small graph, and random legal schedules."""

from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

from fusewright.core.errors import OptionError
from fusewright.dialects import fusion, loop, program, tile
from fusewright.dialects.base import outline
from fusewright.transforms import blocking
from fusewright.transforms.calls.inline import inline_kernels
from fusewright.transforms.fusion import halves
from fusewright.transforms.fusion.requests import SetSchedule
from fusewright.transforms.fusion.schedule import products_of
from fusewright.transforms.graph import quantizing
from fusewright.transforms.loop.interchange import Interchange
from fusewright.transforms.loop.parallelize import Parallelize
from fusewright.transforms.loop.tile import Tile
from fusewright.transforms.loop.transposes import TransposeLoads
from fusewright.transforms.loop.unroll import Unroll
from fusewright.transforms.loop.vectorize import Vectorize
from fusewright.transforms.tile import pairs, spreading, winograd
from fusewright.transforms.tile.requests import FollowSchedule

# For each choice, the thresholds that keep it from small graphs, and the values that do not.
THRESHOLDS = {
    "pairs": [(pairs._PairProducts, "_too_small", lambda *_: None)],
    "patches in tiles": [(winograd, "_MANY_PATCHES", 4)],
    "online softmax": [(blocking, "KEY_BLOCK", 32)],
    "split sums": [
        (spreading, name, value)
        for name, value in {"_PART": 48, "_LONG_ALONE": 100, "_LONG": 200, "_BAND": 4}.items()
    ],
    "halves": [(halves, "_is_compute_bound", lambda _: True), (halves, "_LARGE_CONSTANT", 64)],
    "few bits": [(quantizing, "_LARGE", 0)],
}


@contextmanager
def forced(choices):
    with ExitStack() as stack:
        for threshold in (x for choice in choices for x in THRESHOLDS[choice]):
            stack.enter_context(patch.object(*threshold))
        yield


def schedule_algorithms(module, dice):
    """Ask each kernel for a Winograd patch and a block, and give the requests that fitted."""
    function, target = program.main_function(module), program.target_of(module)
    for kernel in [op for op in outline(function) if isinstance(op, fusion.KernelOp)]:
        requests = [
            (0.7, {"winograd": dice.choice([2, 2, 2, 2, 2, 3, 4, 4, 5, 6, 7])}),
            (0.7, {"block": dice.choice([1, 2, 2, 2, 3, 4]) * target.lanes}),
            (0.1, {"copy_rows": True}),
        ]
        # Another block would have its panels packed anew, which leaves little of that path.
        found = (product.in_registers() for product in products_of(kernel))
        is_packed = any(getattr(product, "is_in_panels", False) for product in found)
        for share, request in requests if kernel.origin else ():
            if dice.random() < (share / 5 if is_packed else share):
                step = SetSchedule(tuple(node.place for node in kernel.origin), **request)
                with suppress(OptionError):
                    step.run(function)
                    yield str(step.pipeline_pass_spec())


def schedule_tiles(module, dice):
    """Ask each kernel for what `set-schedule` can, and give the requests that fitted."""
    for function in program.functions(module):
        for kernel in [op for op in outline(function) if isinstance(op, tile.KernelOp)]:
            axes = kernel.phases[-1].axes.data if kernel.phases else ()
            requests = {
                "rows": dice.randint(1, 9),
                "split": dice.choice([1, 2, 3, 5, 16, 33]),
                "ahead": dice.choice([1, 64, 5000]),
                "sizes": tuple(dice.choice([1, 2, 3, 7, 16, 24, 64, 128]) for _ in axes),
            }
            for option, value in requests.items():
                if value and dice.random() < 0.4 and _follows(function, kernel, {option: value}):
                    yield f"set-schedule{{{option}={value}}}"


def _follows(function, kernel, request):
    before = {op: dict(op.properties) for op in outline(kernel)}
    kernel.set(**request)
    try:
        FollowSchedule().run(function)
    except OptionError:
        for op, properties in before.items():
            op.properties = properties
        return False
    return True


def schedule_loops(module, dice):
    """Rewrite some kernels' loops, and give the passes that were not refused."""
    inline_kernels(module)
    function = program.main_function(module)
    for number, kernel in enumerate([x for x in outline(function) if isinstance(x, loop.KernelOp)]):
        if dice.random() < 0.5:
            continue
        for step in _loop_passes(number, kernel, dice):
            with suppress(OptionError):
                step.run(function)
                yield str(step.pipeline_pass_spec())


def _loop_passes(number, kernel, dice):
    """Each is drawn once the one before it has run."""
    kinds = dice.choices([Tile, Tile, Interchange, Interchange, Parallelize], k=dice.randint(1, 3))
    for kind in kinds + [x for x in (Vectorize, Unroll) if dice.random() < 0.5]:
        if not (nests := [op for op in loop.loops_in(kernel) if op.axes.names]):
            return
        nest = dice.choice(nests)
        names = [*dict.fromkeys([*loop.extents_at(nest), *nest.axes.names])]
        loops, options = names[-1:], {}
        if kind in (Tile, Interchange, Parallelize):
            count = dice.randint(1 + (kind is Interchange), 3)
            loops = dice.sample(names[-3:], min(count, len(names)))
        if kind is Tile:
            options["sizes"] = tuple(dice.choice([1, 2, 3, 5, 8, 16, 17]) for _ in loops)
        if kind is Unroll:
            options["factor"] = dice.choice([2, 3, 4])
        yield kind(kernel=number, loops=tuple(loops), **options)
    yield from (
        x(kernel=number) for x in (Vectorize, TransposeLoads, Unroll) if dice.random() < 0.6
    )


# By the pass that each comes after.
SCHEDULERS = {
    SetSchedule.name: schedule_algorithms,
    FollowSchedule.name: schedule_tiles,
    "convert-tile-to-loops": schedule_loops,
}
