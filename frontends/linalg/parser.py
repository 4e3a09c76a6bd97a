"""xDSL's parser, taught what upstream's tools print and it does not read."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin, cf, func, linalg, scf, tensor
from xdsl.dialects.builtin import (
    AnyFloat,
    TensorType,
    UnknownLoc,
    VectorType,
)
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind
from xdsl.utils.type import get_element_type_or_self

from fusewright.core.errors import UnsupportedError
from fusewright.frontends.linalg import syntax
from fusewright.frontends.linalg.attributes import Dense, Map, sizes_of

# Other spellings of ops. IREE's functions differ from `func`'s in nothing that a model uses.
_ALIASES = {
    "module": "builtin.module",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
    **{f"{x}{op}": f"func.{op}" for x in ("", "util.") for op in ("func", "call", "return")},
}
_CURES = {
    **dict.fromkeys(("torch", "stablehlo", "mhlo", "chlo", "tosa"), "Lower the model to linalg."),
    **dict.fromkeys(("hal", "flow", "stream"), "Take the model from an earlier stage of IREE."),
    **dict.fromkeys(("memref", "bufferization"), "Take the model from before bufferization."),
}
# Bytes. A resource starts with its alignment.
_BLOB_HEADER = 4


class LinalgParser(Parser):
    """It refuses any op that is not `known`, and keeps each op's line and the file's resources."""

    def __init__(self, text: str, name: str, known: Collection[str]) -> None:
        context = Context(allow_unregistered=True)
        for module in (builtin.Builtin, cf.Cf, func.Func, linalg.Linalg, scf.Scf, tensor.Tensor):
            context.load_dialect(module)
        super().__init__(context, text, name)
        self._text, self._name, self._known = text, name, known
        self._counted, self._line = 0, 1
        self.lines: dict[Operation, int] = {}
        self.resources: dict[str, memoryview] = {}

    @property
    def line(self) -> int:
        """The number of the line that the parser has reached."""
        self._line += self._text.count("\n", self._counted, self.pos)
        self._counted = max(self.pos, self._counted)
        return self._line

    def parse_operation(self) -> Operation:
        line = self.line
        op = super().parse_operation()
        self.lines[op] = line
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if (name := _ALIASES.get(name, name)) not in self._known:
            cure = _CURES.get(name.partition(".")[0], "docs/using/mlir.md lists those that are.")
            raise UnsupportedError(
                f"{self._name}:{self._line}: the op {name[:100]!r} is not supported. {cure}"
            )
        return syntax.op_class(name) or super()._get_op_by_name(name)

    def parse_optional_location(self) -> Any:
        """Locations are skipped. They may name aliases that only the end of the file defines."""
        if not self.parse_optional_keyword("loc"):
            return None
        self.parse_punctuation("(")
        depth = 1
        while depth:
            if self._current_token.kind == MLIRTokenKind.EOF:
                self.raise_error("expected the end of a location")
            depth += {"(": 1, ")": -1}.get(self._consume_token().text, 0)
        return UnknownLoc()

    def _parse_builtin_affine_map(self) -> Any:
        return Map.parse(self)

    def _parse_builtin_dense_attr(self) -> Any:
        content: bytes | list[Any] = []
        shape: list[int] = []
        has_decimals = False
        self.parse_punctuation("<")
        start = self._current_token.span
        if self._current_token.kind == MLIRTokenKind.STRING_LIT:
            content = self._parse_hex()
        elif self._current_token.kind != MLIRTokenKind.GREATER:
            elements, shape = self._parse_tensor_literal()
            content = [element.value for element in elements]
            has_decimals = any(type(x.value) is int and "x" not in x.span.text for x in elements)
        kind = self._parse_type_of_constant()
        if shape and 0 not in shape and tuple(shape) != sizes_of(kind):
            self.raise_error(f"expected a constant of {kind}, found the shape {shape}", start)
        if has_decimals and isinstance(get_element_type_or_self(kind), AnyFloat):
            self.raise_error(f"expected floats for {kind}, found an integer; add `.0`", start)
        return Dense(content, kind)

    def _parse_builtin_dense_resource_attr(self) -> Any:
        self.parse_punctuation("<")
        return Dense(self._parse_key(), self._parse_type_of_constant())

    def _parse_type_of_constant(self) -> Any:
        self.parse_punctuation(">")
        self.parse_punctuation(":")
        kind = self.parse_type()
        return TensorType(kind.element_type, kind.shape) if isinstance(kind, VectorType) else kind

    def _parse_key(self) -> str:
        return self.parse_optional_str_literal() or self.parse_identifier()

    def _parse_hex(self) -> bytes:
        span = self._parse_token(MLIRTokenKind.STRING_LIT, "expected a string").span
        if not self._text.startswith('"0x', span.start):
            self.raise_error('expected a string that starts with "0x"', span)
        return bytes.fromhex(self._text[span.start + 3 : span.end - 1])

    def _parse_metadata_element(self) -> None:
        """xDSL keeps resources for as long as the process lives, and as text."""

        def entry(path: tuple[str, ...]) -> None:
            path += (self._parse_key(),)
            self.parse_punctuation(":")
            if self._current_token.kind == MLIRTokenKind.L_BRACE:
                self.parse_comma_separated_list(self.Delimiter.BRACES, lambda: entry(path))
            elif path[:-1] == ("dialect_resources", "builtin"):
                self.resources[path[-1]] = memoryview(self._parse_hex())[_BLOB_HEADER:]
            else:
                self.parse_attribute()

        entry(())
