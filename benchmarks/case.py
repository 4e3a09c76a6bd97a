"""What a benchmark is made of."""

from __future__ import annotations

import copy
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

    def loaded(self) -> onnx.ModelProto:
        return onnx.load(self.model) if isinstance(self.model, Path) else self.model

    def file(self, folder: Path) -> Path:
        """The model's own file, or else one that this writes into the folder."""
        if isinstance(self.model, Path):
            return self.model.absolute()
        onnx.save(self.model, path := folder / "model.onnx")
        return path

    def opened(self) -> onnx.ModelProto:
        """The model with a symbolic batch, and with symbolic heights and widths for its images.

        Two inputs share a symbol only where their sizes are equal.
        """
        model = copy.deepcopy(self.loaded())
        del model.graph.value_info[:]
        for port in model.graph.output:
            port.type.tensor_type.ClearField("shape")
        for port in model.graph.input:
            sizes = port.type.tensor_type.shape.dim
            names = {0: "batch"} | ({2: "height", 3: "width"} if len(sizes) == 4 else {})
            for place, size in enumerate(sizes):
                if place in names and not size.dim_param:
                    size.dim_param = f"{names[place]}_{size.dim_value}"
        return model
