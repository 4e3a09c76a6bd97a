"""Places of extremes, softmaxes and the statistics of normalisations."""

from __future__ import annotations

from collections.abc import Sequence

from fusewright.core import dtypes
from fusewright.dialects.graph.builder import Tensor
from fusewright.frontends.compositions.arithmetic import is_nan


def attains(x: Tensor, extreme: Tensor) -> Tensor:
    """Where `x` is the maximum or minimum that it was folded to. A NaN beats every number."""
    return x.equals(extreme) | is_nan(x) if dtypes.is_float(x.dtype) else x.equals(extreme)


def arg_extreme(x: Tensor, kind: str, axis: int, last: bool = False) -> Tensor:
    """The first or last place of the "max" or "min" along an axis, which stays with size 1."""
    places = x.builder.positions(x.shape, axis)
    hits = attains(x, x.reduce(kind, [axis]))
    if last:
        return places.where(hits, 0).reduce("max", [axis])
    return places.where(hits, x.builder.scalar(x.shape[axis])).reduce("min", [axis])


def softmax(x: Tensor, axes: Sequence[int]) -> Tensor:
    powers = (x - x.reduce("max", axes)).apply("exp")
    return powers / powers.reduce("add", axes)


def log_softmax(x: Tensor, axes: Sequence[int]) -> Tensor:
    shifted = x - x.reduce("max", axes)
    return shifted - log_of_powers(shifted, axes)


def log_of_powers(shifted: Tensor, axes: Sequence[int]) -> Tensor:
    """log(sum(exp(shifted))) for rows whose maximum is 0.

    That element's 1 stays out of the sum, where it would swallow the small terms.
    """
    powers = shifted.apply("exp")
    ties = powers.apply("floor").reduce("add", axes) - 1
    return (powers.where(powers < 1, 0).reduce("add", axes) + ties).apply("log1p")


def moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """`x` less its mean, the mean, and the variance."""
    mean = x.mean(axes)
    centred = x - mean
    return centred, mean, (centred * centred).mean(axes)


def standardize(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """`x` with mean 0 and variance 1 over `axes`; its mean; and 1 over its deviation."""
    centred, mean, variance = moments(x, axes)
    scale = 1 / (variance + epsilon).apply("sqrt")
    return centred * scale, mean, scale


def inverse_root_mean_square(x: Tensor, axes: Sequence[int], epsilon: float) -> Tensor:
    return 1 / ((x * x).mean(axes) + epsilon).apply("sqrt")
