"""Where each op stands in IR text, and errors that say so."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException, VerifyException

from fusewright.core import extensions
from fusewright.core.errors import ModelError
from fusewright.dialects import portability, program
from fusewright.dialects.base import origin_of

# What xDSL's parsers raise where they have no check of their own, as for a number too long.
_UNCHECKED = (ValueError, OverflowError, NotImplementedError)


class InvalidIRError(ModelError, VerifyException):
    """Its message starts with the place of the mistake."""


class LocatingParser(Parser):
    """Gives each op that has no location its place in the text."""

    def __init__(self, context: Context, text: str, name: str, lines_before: int = 0) -> None:
        super().__init__(context, text, name)
        self._text, self._file = text, StringAttr(name)
        self._line, self._counted = lines_before + 1, 0

    def parse_operation(self) -> Operation:
        start = self.pos
        self._line += self._text.count("\n", self._counted, start)
        self._counted = start
        column = start - self._text.rfind("\n", 0, start)
        here = FileLineColLoc(self._file, IntAttr(self._line), IntAttr(column))
        try:
            op = super().parse_operation()
        except InvalidIRError:
            raise
        except (DiagnosticException, *_UNCHECKED) as error:
            if isinstance(error, _UNCHECKED) and extensions.caused(error):
                raise
            raise InvalidIRError(f"{_spell(here)}: {error}") from error
        if not isinstance(op.location, FileLineColLoc):
            op.location = here
        portability.upgrade(op)
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        dialect, dot, _ = name.partition(".")
        is_known = self.ctx.allow_unregistered or dialect in self.ctx.registered_dialect_names
        if dot and not is_known:
            self.raise_error(f"{name} is of no known dialect. If a plug-in adds it, load that.")
        return super()._get_op_by_name(name)


def _spell(place: FileLineColLoc) -> str:
    return f"{place.filename.data}:{place.line.data}:{place.column.data}"


def where(op: Operation) -> str:
    """The op's `file:line:column`. One that a pass made has its nodes, or what is around it."""
    around: Operation | None = op
    while around is not None:
        if isinstance(around.location, FileLineColLoc):
            return _spell(around.location)
        if origin := origin_of(around):
            return f"{op.name} from {origin[-1]}"
        around = around.parent_op()
    return op.name


def verify(module: ModuleOp) -> None:
    """`program.verify`, with the place of the first mistake."""
    try:
        program.verify(module)
    except DiagnosticException as error:
        raise InvalidIRError(f"{where(_subject(error) or module)}: {error}") from error


def _subject(error: BaseException) -> Operation | None:
    """The innermost op on the way to an error. xDSL's exceptions do not keep it."""
    found, entry = None, error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_code.co_name in ("verify", "emit_error"):
            owner = entry.tb_frame.f_locals.get("self")
            found = owner if isinstance(owner, Operation) else found
        entry = entry.tb_next
    return found
