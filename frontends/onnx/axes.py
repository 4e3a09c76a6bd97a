"""Lists of axes, which may be fed. Their length, and so every rank, is fixed in each case."""

from __future__ import annotations

from collections.abc import Iterable

from fusewright.core import symbolic as sym
from fusewright.core.dtypes import I64
from fusewright.dialects.base import require
from fusewright.dialects.graph.assuming import length_of
from fusewright.dialects.graph.builder import Operand, Tensor


def distinct(x: Tensor, axes: Iterable[int]) -> list[int]:
    """Axes of `x` that are known at compile time, counted from the start."""
    found = [*map(x.axis, axes)]
    require(len(set(found)) == len(found), f"expected distinct axes, found {found}")
    return found


def is_fed(x: Tensor | None) -> bool:
    """Whether a list's elements are not all numbers at compile time."""
    return x is not None and length_of(x) != 0 and x.array is None


def _matches(axes: Tensor, rank: int) -> Tensor:
    """[length, rank]: whether each entry of the list names each axis."""
    b, column = axes.builder, axes.to(I64).reshape((length_of(axes), 1))
    matches = (column + rank).where(column < 0, column).equals(b.iota(rank))
    named = matches.reduce("max", [0]).to(I64).reduce("add", [1])
    b.check_all(named.equals(length_of(axes)), f"expected distinct axes from {-rank} to {rank - 1}")
    return matches


def flags(axes: Tensor, rank: int) -> Tensor:
    """[rank]: whether the list names each axis."""
    return _matches(axes, rank).reduce("max", [0]).reshape((rank,))


def spread(axes: Tensor, rank: int, *lists: tuple[Tensor, Operand]) -> list[Tensor]:
    """For each (values, default), [rank]: an axis's value if it is listed, or else the default."""
    matches = _matches(axes, rank)
    listed = matches.reduce("max", [0]).reshape((rank,))
    columns = (values.to(I64).reshape((length_of(axes), 1)) for values, _ in lists)
    chosen = (column.where(matches, 0).reduce("add", [0]).reshape((rank,)) for column in columns)
    return [values.where(listed, default) for values, (_, default) in zip(chosen, lists)]


def _places(kept: Tensor, count: int) -> Tensor:
    """[rank, count]: whether each axis is the first kept one, the second, and so on."""
    b, rank = kept.builder, length_of(kept)
    earlier = b.iota(rank) < b.iota(rank).along(0, 2)
    return (earlier & kept).to(I64).reduce("add", [1]).equals(b.iota(count)) & kept.along(0, 2)


def squeeze(x: Tensor, axes: Tensor) -> Tensor:
    b, gone = x.builder, flags(axes, x.rank)
    sizes = b.sizes(x.shape)
    b.check_all(~gone | sizes.equals(1), f"expected axes of size 1 in {x}")
    places = _places(~gone, max(x.rank - length_of(axes), 0))
    return x.reshape(b.indices(sizes.along(0, 2).where(places, 0).reduce("add", [0]), signed=False))


def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    b, places = x.builder, _places(~flags(axes, x.rank + length_of(axes)), x.rank)
    return x.reshape(b.indices(b.sizes(x.shape).where(places, 1).reduce("mul", [1]), signed=False))


def separate(x: Tensor, axes: Tensor) -> Tensor:
    """`x` with twice its rank: the unlisted sizes, and then the listed ones. The rest are 1."""
    b, listed = x.builder, flags(axes, x.rank)
    sizes = b.sizes(x.shape)
    shape = b.indices(b.concat([sizes.where(~listed, 1), sizes.where(listed, 1)], 0), signed=False)
    return x.reindex(shape, lambda *at: map(sym.total, zip(at[: x.rank], at[x.rank :])))
