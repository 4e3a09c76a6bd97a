"""What a benchmark is made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import onnx

from fusewright.core.dtypes import Array
from fusewright.core.target import Target
from fusewright.measure.net import Net


class Case(NamedTuple):
    """Without `feeds`, the inputs are seeded.

    `floors` make, for a target and a number of threads, other work to time beside the model.
    """

    model: onnx.ModelProto | Path
    feeds: Mapping[str, Array] | None = None
    floors: Mapping[str, Callable[[Target, int], Callable[[], object]]] = {}

    @staticmethod
    def of(net: Net, *outputs: str) -> Case:
        return Case(onnx.shape_inference.infer_shapes(net.model(*outputs)), net.feeds)
