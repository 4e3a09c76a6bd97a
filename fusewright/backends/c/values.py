"""Printing the ops that compute, load and store values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from xdsl.dialects import arith, vector
from xdsl.ir import Operation, SSAValue

from fusewright.backends.c import arithmetic, syntax
from fusewright.backends.c.lines import Lines
from fusewright.core import symbolic as sym
from fusewright.core.dtypes import BOOL, F32, I32, I64, DType
from fusewright.core.errors import UnsupportedError
from fusewright.core.ranges import Guard
from fusewright.dialects import bodies, loop, scalar
from fusewright.dialects.lanes import lane_combiner
from fusewright.dialects.scalar import LANE, GuardedOp, dtype_of, lanes_of

# fw_lanes_where takes steps below this.
_LARGEST_STEP = 1 << 20
AVX512_LANES = 16


class ValuePrinter:
    """Prints into one C function. `status_of` gives the status code for a message."""

    def __init__(self, out: Lines, status_of: Callable[[str], int]) -> None:
        self.out, self.status_of = out, status_of
        self.names: dict[SSAValue, str] = {}
        self.numbers = count()

    def name(self, value: SSAValue, prefix: str = "v") -> str:
        self.names[value] = name = f"{prefix}_{next(self.numbers)}"
        return name

    def define(self, value: SSAValue, expression: str, qualifier: str = "const ") -> str:
        kind = syntax.value_type(dtype_of(value.type), lanes_of(value.type))
        if kind == "vi64":
            kind += " __attribute__((unused))"  # Its users may need only what it was made from.
        self.out.add(f"{qualifier}{kind} {self.name(value)} = {expression};")
        return self.names[value]

    def define_lanes(self, value: SSAValue, element: str, guarded: GuardedOp | None = None) -> None:
        """A vector from C for one lane's scalar. Lanes where the guard fails are zero."""
        self.define(value, "{0}", "")
        element = f"-({element})" if dtype_of(value.type) == BOOL else element
        statement = f"{self._lane(value)} = {element};"
        self._guarded_lanes(guarded, statement) if guarded else self._each_lane("1", statement)

    def _guarded_lanes(self, op: GuardedOp, statement: str) -> None:
        """A test that only the run decides stays in a loop: unrolled, it can cost cc minutes."""
        shared, own = self._parts(op)
        each = "FW_EACH_LANE" if sym.symbols(*own) <= {LANE} else "FW_LANE_BY_LANE"
        test = self.out.guard(own, self.operands(op))
        self.out.add(f"{_when(shared)}{{ {each} {_when(test)}{statement} }}")

    def _each_lane(self, condition: str, statement: str) -> None:
        self.out.add(f"FW_EACH_LANE {_when(condition)}{statement}")

    def element(self, value: SSAValue) -> str:
        """A scalar, or the element of a vector in the lane at hand."""
        if lanes_of(value.type) == 1:
            return self.names[value]
        if (narrow := _widened(value)) in self.names:
            return f"(int64_t){self._lane(narrow)}"
        return f"(-{self._lane(value)})" if dtype_of(value.type) == BOOL else self._lane(value)

    def _lane(self, value: SSAValue) -> str:
        name = self.names[value]
        return f"FW_WIDE_LANE({name})" if syntax.is_wide(dtype_of(value.type)) else f"{name}[lane]"

    def operands(self, op: GuardedOp) -> dict[str, str]:
        return {key: self.element(value) for key, value in op.lookups.items()}

    def print(self, op: Operation) -> None:
        match op:
            case arith.ConstantOp():
                self.define(op.result, syntax.number(bodies.constant_value(op)))
            case vector.BroadcastOp():
                dtype = dtype_of(op.vector.type)
                self.define(op.vector, splat(self.names[op.source], dtype))
            case vector.ShuffleOp():
                parts = [self.names[op.v1], self.names[op.v2], *map(str, op.mask.get_values())]
                bits = arithmetic.bits_type(dtype_of(op.result.type))
                self.define(op.result, f"FW_SHUFFLE({bits}, {', '.join(parts)})")
            case vector.ReductionOp():
                self._fold_lanes(op)
            case scalar.PositionOp() | scalar.HoldsOp():
                self._index_value(op)
            case scalar.CheckedOp():
                self._checked(op)
            case loop.LoadOp():
                self._load(op)
            case loop.StoreOp():
                self._store(op)
            case scalar.NativeOp():
                self._native(op)
            case _ if bodies.is_computed(op):
                self._compute(op, op.operands)
            case _:
                raise UnsupportedError(f"{op.name} cannot be printed as C; lower it to loops first")

    def _native(self, op: scalar.NativeOp) -> None:
        is_vector = lanes_of(op.result.type) > 1
        if is_vector and op.vector:
            self.define(
                op.result, f"{op.vector.data}({', '.join(self.names[x] for x in op.arguments)})"
            )
        elif op.scalar:
            call = f"{op.scalar.data}({', '.join(map(self.element, op.arguments))})"
            (self.define_lanes if is_vector else self.define)(op.result, call)
        else:
            self.define(op.result, self.names[op.meaning])
            return
        self.out.sources.append(op.source.data)

    def _compute(self, op: Operation, args: Sequence[SSAValue]) -> None:
        result, one = op.results[0], arithmetic.scalar(op, [*map(self.element, args)])
        if lanes_of(result.type) == 1:
            self.define(result, one)
        elif whole := self._of_ramps(op) or arithmetic.vector(op, [self.names[a] for a in args]):
            self.define(result, whole)
        else:
            self.define_lanes(result, one)

    def _ramp(self, value: SSAValue) -> tuple[str, int] | None:
        """The first lane and the step of a vector of i64 that rises evenly."""
        if isinstance(op := value.owner, vector.BroadcastOp):
            return f"fw_near({self.names[op.source]})", 0
        if isinstance(op, scalar.PositionOp) and not op.lookups:
            step = self._step(op, op.at[0])
            if isinstance(step, int) and abs(step) < _LARGEST_STEP // 2:
                return f"fw_near({self._first(op, op.at[0])})", step
        return None

    def _of_ramps(self, op: Operation) -> str | None:
        """Positions are compared and narrowed in 32 bits. gcc takes 64-bit lanes one by one."""
        if not isinstance(op, scalar.CompareOp | scalar.CastOp):
            return None
        if dtype_of((x := op.operands[0]).type) != I64 or not (first := self._ramp(x)):
            return None
        if isinstance(op, scalar.CastOp):
            if not isinstance(place := x.owner, scalar.PositionOp) or op.to.data != I32:
                return None
            return f"FW_NUMBERS * {first[1]} + (int32_t)({self._first(place, place.at[0])})"
        second, strict = self._ramp(op.rhs), {"lt": 1, "le": 0}.get(op.predicate.data)
        if not second or strict is None or first[1] == second[1]:
            return None
        return f"fw_lanes_where({second[0]} - {first[0]} - {strict}, {second[1] - first[1]})"

    def accumulate(self, combiner: str, total: SSAValue, value: SSAValue) -> None:
        dtype, name = dtype_of(total.type), self.names[total]
        elements = [self.element(total), self.element(value)]
        one = arithmetic.uniform_scalar(combiner, dtype, elements)
        if lanes_of(total.type) == 1:
            self.out.add(f"{name} = {one};")
        elif whole := arithmetic.uniform_vector(combiner, dtype, [name, self.names[value]]):
            self.out.add(f"{name} = {whole};")
        else:
            self._each_lane("1", f"{self._lane(total)} = {one};")

    def _fold_lanes(self, op: vector.ReductionOp) -> None:
        combiner, dtype = lane_combiner(op), dtype_of(op.dest.type)
        lanes, whole = lanes_of(op.vector.type), self.names[op.vector]
        if (combiner, dtype) == ("arith.ori", BOOL):
            self.define(op.dest, f"fw_any({whole})")
            return
        if dtype in (F32, I32):
            part, kind = f"part_{next(self.numbers)}", syntax.vector_type(dtype)
            self.out.add(f"{kind} {part} = {whole};")
            while lanes := lanes // 2:
                pair = [part, f"({kind})fw_swap((vf32){part}, {lanes})"]
                self.out.add(f"{part} = {arithmetic.uniform_vector(combiner, dtype, pair)};")
            self.define(op.dest, f"{part}[0]")
            return
        first = f"{'-' * (dtype == BOOL)}{whole}{'.half[0]' * syntax.is_wide(dtype)}[0]"
        name = self.define(op.dest, first, "")
        step = arithmetic.uniform_scalar(combiner, dtype, [name, self.element(op.vector)])
        self._each_lane("lane", f"{name} = {step};")

    def _index_value(self, op: scalar.PositionOp | scalar.HoldsOp) -> None:
        operands = self.operands(op)
        one = (
            self.out.index(op.at[0], operands) if op.at else self.out.guard(op.conditions, operands)
        )
        if lanes_of(op.result.type) == 1:
            self.define(op.result, one)
        elif not op.at and (mask := self._mask(op, op.conditions)):
            self.define(op.result, mask)
        elif op.at and isinstance(step := self._step(op, op.at[0]), int):
            self.define(op.result, f"fw_ramp({self._first(op, op.at[0])}, {step})")
        else:
            self.define_lanes(op.result, one)

    def _checked(self, op: scalar.CheckedOp) -> None:
        failed = f"!{self.element(op.ok)}"
        if op.conditions:
            failed += f" && {self.out.guard(op.conditions, self.operands(op))}"
        report = f"fw_fail(run, {self.status_of(op.message.data)});"
        if lanes_of(op.result.type) == 1:
            self.out.add(f"if ({failed}) {report}")
        elif mask := self._mask(op, op.conditions) if op.conditions else "-1":
            self.out.add(f"if (fw_any(~{self.names[op.ok]} & {mask})) {report}")
        else:
            with self.out.braces(f"if (fw_any(~{self.names[op.ok]}))"):
                self._each_lane(failed, report)
        self._compute(op, op.operands[:3])

    def _step(self, op: GuardedOp, index: sym.Index) -> sym.Index | None:
        """How an expression changes from lane to lane, if that is steady."""
        varying = {key for key, value in op.lookups.items() if lanes_of(value.type) > 1}
        return None if varying & sym.symbols(index) else sym.coefficient(index, LANE)

    def is_strided(self, op: object) -> bool:
        """Whether it loads a vector whose lanes lie a fixed number of elements apart."""
        step = self._step(op, op.at[0]) if isinstance(op, loop.LoadOp) else None
        return isinstance(step, int) and step not in (0, 1)

    def _first(self, op: GuardedOp, index: sym.Index) -> str:
        return self.out.address(sym.substitute(index, {LANE: 0}), self.operands(op))

    def _mask(self, op: GuardedOp, conditions: Guard) -> str | None:
        masks = []
        for condition in conditions:
            step = self._step(op, condition)
            if not isinstance(step, int) or abs(step) >= _LARGEST_STEP:
                return None
            masks.append(f"fw_lanes_where({self._first(op, condition)}, {step})")
        return " & ".join(masks) or None

    def _parts(self, op: GuardedOp) -> tuple[str, Guard]:
        """The guard that all lanes share, and each lane's own conditions."""
        if not (conditions := op.conditions):
            return "1", ()
        own = tuple(condition for condition in conditions if self._step(op, condition) != 0)
        return self.out.guard((c for c in conditions if c not in own), self.operands(op)), own

    def _element(self, op: loop.LoadOp | loop.StoreOp) -> str:
        """The C for the element that one lane accesses."""
        return f"{self.names[op.buffer]}[{self.out.address(op.at[0], self.operands(op))}]"

    def _load(self, op: loop.LoadOp) -> None:
        dtype, (shared, own) = dtype_of(op.result.type), self._parts(op)

        def element() -> str:
            return self._element(op) + " != 0" * (dtype == BOOL)

        if lanes_of(op.result.type) == 1:
            self.define(op.result, element() if shared == "1" else f"{shared} ? {element()} : 0")
            return
        kind, step = syntax.vector_type(dtype), self._step(op, op.at[0])
        if gather := self._gather(op, own):
            self.define(
                op.result, gather if shared == "1" else f"{shared} ? {gather} : ({kind}){{0}}"
            )
            return
        dense = None
        if step == 1 or isinstance(step, sym.Expr):
            dense = self._dense(op, op.at[0], own)
        elif step == -1 and dtype.itemsize == 4:
            mirror = {LANE: lanes_of(op.result.type) - 1 - sym.symbol(LANE)}
            index, *conditions = (sym.substitute(i, mirror) for i in (op.at[0], *own))
            dense = self._dense(op, index, tuple(conditions))
            dense = dense and f"({kind})fw_reversed((vf32){dense})"
        if dense and shared != "1":
            dense = f"{shared} ? {dense} : ({kind}){{0}}"
        if isinstance(step, int) and dense:
            self.define(op.result, dense)
        elif isinstance(step, sym.Expr) and dense:
            # A step that only the run knows, as in a broadcast, is most often 1.
            name = self.define(op.result, "{0}", "")
            self.out.add(f"if ({self.out.index(step, self.operands(op))} == 1) {name} = {dense};")
            with self.out.braces("else"):
                lane = self._lane(op.result)
                self._guarded_lanes(op, f"{lane} = {'-' * (dtype == BOOL)}({element()});")
        else:
            self.define_lanes(op.result, element(), op)

    def _dense(self, op: loop.LoadOp, index: sym.Index, own: Guard) -> str | None:
        """A load of neighbours, if a mask can stand for the lanes' own conditions."""
        dtype, buffer = dtype_of(op.result.type), self.names[op.buffer]
        kind = "vi8" if dtype == BOOL else syntax.register_type(dtype)
        if not own:
            address = f"&{buffer}[{self._first(op, index)}]"
            address += " + h * FW_HALF" * syntax.is_wide(dtype)
            value = syntax.by_halves(dtype, f"FW_LOAD({kind}, {address})")
        elif _can_mask(op.result) and (mask := self._mask(op, own)):
            value = (
                f"({kind})fw_load_masked{_bits(dtype)}({buffer}, {self._first(op, index)}, {mask})"
            )
        else:
            return None
        return f"(fw_widen_u8({value}) != 0)" if dtype == BOOL else value

    def _gather(self, op: loop.LoadOp, own: Guard) -> str | None:
        """One call for a load whose lanes lie at offsets of 32 bits from one address."""
        varying = {key: value for key, value in op.lookups.items() if lanes_of(value.type) > 1}
        if len(varying) != 1 or (dtype := dtype_of(op.result.type)).itemsize != 4:
            return None
        ((key, value),) = varying.items()
        start, mask = op.at[0] - sym.symbol(key), own and self._mask(op, own)
        offsets = _widened(value)
        if offsets not in self.names or (own and not mask) or self._step(op, start) != 0:
            return None
        operands = f"{self.names[op.buffer]}, {self._first(op, start)}, {self.names[offsets]}"
        call = f"fw_gather({operands}, {mask})" if own else f"fw_gather_all({operands})"
        return f"({syntax.vector_type(dtype)}){call}"

    def _store(self, op: loop.StoreOp) -> None:
        dtype, buffer, value = dtype_of(op.value.type), self.names[op.buffer], self.names[op.value]
        shared, own = self._parts(op)
        when = _when(shared)
        if lanes_of(op.value.type) == 1:
            self.out.add(f"{when}{self._element(op)} = {value};")
            return
        dense, start = self._step(op, op.at[0]) == 1, self._first(op, op.at[0])
        value = f"fw_narrow_i8(-{value})" if dtype == BOOL else value
        if dense and not own and syntax.is_wide(dtype):
            kind, address = syntax.register_type(dtype), f"&{buffer}[{start}]"
            places = enumerate((address, f"{address} + FW_HALF"))
            stores = (f"FW_STORE({kind}, {place}, {value}.half[{h}])" for h, place in places)
            self.out.add(f"{when}{', '.join(stores)};")
        elif dense and not own:
            kind = "vi8" if dtype == BOOL else syntax.vector_type(dtype)
            self.out.add(f"{when}FW_STORE({kind}, &{buffer}[{start}], {value});")
        elif dense and _can_mask(op.value) and (mask := self._mask(op, own)):
            bits = _bits(dtype)
            operands = f"{buffer}, {start}, {mask}, ({f'vi{bits}' if bits else 'vf32'}){value}"
            self.out.add(f"{when}fw_store_masked{bits}({operands});")
        else:
            self._guarded_lanes(op, f"{self._element(op)} = {self.element(op.value)};")


def _when(condition: str) -> str:
    return "" if condition == "1" else f"if ({condition}) "


def _can_mask(value: SSAValue) -> bool:
    """Whether its vectors load and store under masks. Only AVX-512 masks bytes and halves."""
    size = dtype_of(value.type).itemsize
    return size == 4 or (size < 4 and lanes_of(value.type) == AVX512_LANES)


def _bits(dtype: DType) -> str:
    """What the name of a masked access ends with."""
    return "" if dtype.itemsize == 4 else str(8 * dtype.itemsize)


def _widened(value: SSAValue) -> SSAValue | None:
    """The i32 that an i64 is a cast of."""
    if isinstance(op := value.owner, scalar.CastOp) and (op.source.data, op.to.data) == (I32, I64):
        return op.operands[0]
    return None


def splat(value: str, dtype: DType) -> str:
    return syntax.by_halves(dtype, splat_register(value, dtype))


def splat_register(value: str, dtype: DType) -> str:
    value = f"-(int32_t){value}" if dtype == BOOL else f"({syntax.scalar_type(dtype)}){value}"
    return f"FW_SPLAT({syntax.register_type(dtype)}, {value})"
