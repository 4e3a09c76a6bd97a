"""Kernels that plug-ins write with `Loops`, and C of their own."""

import numpy as np
import pytest

import fusewright
from fusewright import ir
from fusewright import plugin as fw
from fusewright.cli.main import main
from support.shipping import only, run

BACKENDS = pytest.mark.parametrize("backend", ["c", "interpreter"])
X = np.random.default_rng(0).standard_normal((5, 19), np.float32)
MATRIX = ("float32", ["n", 19])


@BACKENDS
def test_scratch_variables_conditions_and_several_results(backend):
    plugin = fw.Plugin()

    @plugin.add_op
    class Records(fw.MultipleResultsOp):
        """How often a row beats its best so far, and the sum of the values that did."""

        name = "my.records"
        input = fw.operand_def(fw.TensorType)

        def infer(self):
            rows = fw.tensor_type(self.input).shape[:1]
            return [fw.TensorType.of(np.dtype(kind), rows) for kind in ("int64", "float32")]

    @plugin.lowers(Records)
    def write(op, loops):
        rows, length = fw.tensor_type(op.input).shape
        with loops.parallel(rows) as row:
            best, count = loops.variable(-np.inf), loops.variable(0, "int64")
            kept = loops.scratch("float32", [length])
            with loops.serial(length) as t:
                x = fw.element_of(op.input, (row, t))
                with loops.when(x > best):
                    loops.store([best, kept[count], count], [x, x, count + 1])
            total = fw.reduce("add", loops.extent(count), lambda k: kept[k])
            loops.store([fw.element_of(result, [row]) for result in op.results], [count, total])

    module = ir.build(lambda x: fw.apply(Records, x), x=MATRIX)
    counts, totals = (
        fusewright.compile(module, plugins=plugin, backend=backend).run({"x": X}).values()
    )
    is_record = np.maximum.accumulate(X, 1) == X
    np.testing.assert_array_equal(counts, is_record.sum(1))
    np.testing.assert_allclose(totals, (X * is_record).sum(1), atol=1e-6)


@BACKENDS
def test_an_index_from_data_is_checked(backend):
    plugin = fw.Plugin()

    @plugin.add_op
    class Pick(fw.IndexedOp):
        name = "my.pick"
        table, places = fw.operand_def(fw.TensorType), fw.operand_def(fw.TensorType)

        def infer(self):
            return fw.TensorType.of(np.dtype("float32"), fw.tensor_type(self.places).shape)

        def element(self, at):
            return fw.element_of(self.table, [fw.element_of(self.places, at)])

    module = ir.build(lambda x, i: fw.apply(Pick, x, i), x=("float32", ["n"]), i=("int32", ["m"]))
    model = fusewright.compile(module, plugins=plugin, backend=backend)
    places = np.arange(-19, 19, dtype=np.int32)
    np.testing.assert_array_equal(only(model.run({"x": X[0], "i": places})), X[0][places])
    for table in (X[0, :18], X[0, :0]):
        with pytest.raises(fusewright.Error, match="an index is outside"):
            model.run({"x": table, "i": places})


def with_native(**functions):
    """Its C adds 100 or 200 to its meaning, which shows what has run."""
    plugin, source = (
        fw.Plugin(),
        """
        static inline float one(float x) { return 2 * x + 100; } /* @ */
        #if FW_LANES > 1
        static inline vf32 many(vf32 x) { return 2 * x + 200; }
        #endif""",
    )
    op = plugin.elementwise("my.twice")(fw.native(source, lambda x: x * 2, **functions))
    return plugin, ir.build(lambda x: fw.apply("abs", fw.apply(op, x)), x=MATRIX)


@pytest.mark.parametrize(
    ("functions", "options", "added"),
    [
        ({"scalar": "one", "vector": "many"}, {}, 200),
        ({"scalar": "one", "vector": "many"}, {"target": "generic"}, 100),
        ({"scalar": "one"}, {}, 100),
        ({"vector": "many"}, {"target": "generic"}, 0),
        ({"scalar": "one"}, {"backend": "interpreter"}, 0),
    ],
)
def test_own_c_runs_where_there_is_some_and_its_meaning_elsewhere(functions, options, added):
    plugin, module = with_native(**functions)
    found = only(fusewright.compile(module, plugins=plugin, **options).run({"x": X}))
    np.testing.assert_allclose(found, np.abs(2 * X + added), rtol=1e-6)


def test_own_c_goes_wherever_the_model_does(tmp_path, capsys):
    plugin, module = with_native(scalar="one")
    fusewright.compile(module, plugins=plugin).save(saved := tmp_path / "model.fwm")
    rebuilt = fusewright.compile(saved, target="generic")
    np.testing.assert_allclose(only(rebuilt.run({"x": X})), 2 * X + 100, rtol=1e-6)
    assert main(["compile", str(saved), "--emit", "c", "-o", str(tmp_path / "c")]) == 0
    run("make", "-C", tmp_path / "c")
    ir.apply(module, "graph-pipeline,fusion-pipeline", plugins=plugin)
    ir.save(module, text := tmp_path / "model.mlir")
    assert main(["run", str(text), "--verify-each"]) == 1
    assert "the C code does not do what the IR" in capsys.readouterr().err


def test_linalg_gets_the_meaning_of_own_c():
    plugin, module = with_native(scalar="one")
    ir.apply(module, "graph-pipeline,fusion-pipeline,convert-fusion-to-linalg", plugins=plugin)
    assert "arith.mulf" in ir.text(module)


def written_by(write, given=X):
    """The result of `write(loops, x, y)`, whose functions give the places of elements."""
    plugin = fw.Plugin()

    @plugin.add_op
    class Mine(fw.SequentialOp):
        name = "my.op"
        input = fw.operand_def(fw.TensorType)

        def infer(self):
            return fw.tensor_type(self.input)

    @plugin.lowers(Mine)
    def lower(op, loops):
        write(loops, *(lambda *at, x=x: fw.element_of(x, at) for x in (op.input, op.result)))

    module = ir.build(lambda x: fw.apply(Mine, x), x=("float32", given.shape))
    model = fusewright.compile(module, plugins=plugin, backend="interpreter")
    return only(model.run({"x": given}))


def test_a_mistake_in_a_product_is_named():
    def write(loops, x, y):
        loops.product(16, 16, 16, lambda row, column, k: [y(row, column), x(row, k), x(column, k)])

    with pytest.raises(fusewright.Error, match="no register tile: expected columns 1 apart"):
        written_by(write, np.zeros((16, 16), np.float32))


def stores_to_its_operand(loops, x, y):
    loops.store(x(0, 0), 1)


def keeps_an_index(loops, x, y):
    with loops.parallel(5) as i:
        loops.store(y(i, 0), 1)
    loops.store(y(i, 1), 1)


def keeps_a_variable(loops, x, y):
    with loops.when(x(0, 0) > 0):
        kept = loops.variable(1)
    loops.store(y(0, 0), kept)


def shares_a_variable(loops, x, y):
    best = loops.variable(0)
    with loops.parallel(19) as j, loops.when(x(0, j) > best):
        loops.store(best, x(0, j))


def shares_an_element(loops, x, y):
    with loops.parallel(5, 19) as (i, j):
        loops.store(y(i, 0), y(i, 0) + x(i, j))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (stores_to_its_operand, "stores to an operand"),
        (keeps_an_index, "an index is used after"),
        (keeps_a_variable, "a variable or a buffer is used after"),
        (shares_a_variable, "update one place"),
        (shares_an_element, "update one place"),
    ],
)
def test_a_slip_in_loops_is_an_error_and_no_wrong_value(write, message):
    with pytest.raises(fusewright.Error, match=message):
        written_by(write)


def test_each_parallel_step_may_update_places_of_its_own():
    def write(loops, x, y):
        with loops.parallel(5, 19) as (i, j):
            total = loops.variable(0)
            with loops.serial(j + 1) as k:
                loops.store(total, total + x(i, k))
            loops.store(y(i, j), total)
            row = loops.index(fw.position(i), 5)
            loops.store(y(row, j), y(row, j) * 2)

    np.testing.assert_allclose(written_by(write), 2 * X.cumsum(1), atol=1e-5)


@BACKENDS
def test_a_stage_of_the_tile_level_with_a_lowering_of_its_own(backend):
    plugin = fw.Plugin()

    @plugin.add_op
    class Backwards(ir.tile.AnyStage):
        name = "my.backwards"

    class Mark(fw.Pattern):
        @fw.op_type_rewrite_pattern
        def match_and_rewrite(self, op: ir.tile.StageOp, rewriter):
            if op.axes.data:
                rewriter.replace(op, Backwards.of(op.axes.data, op.writes()))

    @plugin.add_pass(before="convert-tile-to-loops")
    class Marks(fw.PatternPass):
        name = "marks"
        patterns = (Mark,)

    @plugin.lowers(Backwards)
    def write(op, loops):
        ((_, extent),) = op.axes.data
        with loops.serial(extent) as step:
            for place, value in op.writes_at([extent - 1 - step]):
                loops.store(place, value + 1)

    module = ir.build(lambda x: x - x.reduce("max", [1]), x=MATRIX)
    found = only(fusewright.compile(module, plugins=plugin, backend=backend).run({"x": X}))
    np.testing.assert_allclose(found, X - X.max(1, keepdims=True) + 1, atol=1e-6)


@BACKENDS
def test_an_op_of_the_loop_level(backend):
    plugin = fw.Plugin()

    @plugin.add_op
    class Negate(fw.Op):
        name = "my.negate"
        buffer, size = fw.operand_def(), fw.prop_def(fw.IndexAttr)

    @plugin.add_pass(after="convert-tile-to-loops")
    class NegateResult(fw.FunctionPass):
        name = "negate-result"

        def run(self, function):
            kernel = next(op for op in function.walk() if isinstance(op, ir.loop.KernelOp))
            kernel.body.block.add_op(Negate.make([function.args[-1]], size=X.size))

    @plugin.lowers(Negate)
    def write(op, loops):
        with loops.parallel(op.size.data) as i:
            loops.store(place := fw.element_of(op.buffer, [i]), -place)

    module = ir.build(lambda x: x * 3, x=("float32", X.shape))
    found = only(fusewright.compile(module, plugins=plugin, backend=backend).run({"x": X}))
    np.testing.assert_array_equal(found, -3 * X)
