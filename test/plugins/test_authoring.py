"""What `fusewright.plugin` offers: ops, rules, passes and fusion policies."""

import numpy as np
import pytest
from xdsl.dialects.test import Test
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

import fusewright
from fusewright import plugin as fw
from support.graphs import Net
from support.shipping import only


def interpreted(model, plugin, **options):
    return fusewright.compile(model, plugins=[plugin], backend="interpreter", **options)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_an_indexed_op_with_guards_and_sibling_and_nested_reductions(backend):
    plugin = fw.Plugin()

    @plugin.add_op
    class Mix(fw.IndexedOp):
        name = "test.mix"
        input = fw.operand_def(fw.TensorType)
        shift = fw.prop_def(fw.IndexAttr)

        def infer(self):
            return fw.tensor_type(self.input)

        def element(self, at):
            (rows, columns), (i, j) = fw.tensor_type(self.input).shape, at

            def x(*index):
                return fw.element_of(self.input, index)

            earlier = fw.element_of(self.input, (i, j - self.shift.data), [j - self.shift.data])
            row = fw.reduce("add", columns, lambda k: x(i, k))
            nested = fw.reduce(
                "max", rows, lambda r: fw.reduce("add", columns, lambda k: x(r, k) * x(i, k))
            )
            return fw.select(x(i, j) > 0, row + nested, fw.apply("max", earlier, -0.5))

    plugin.converts("Mix", domain="test")(lambda node: fw.apply(Mix, node[0], shift=2))
    net = Net()
    model = net.model(net.Mix(net.input((5, 19), ["rows", 19]), domain="test"))
    (x,) = net.feeds.values()
    sums = (x.sum(1) + (x @ x.T).max(0))[:, None]
    expected = np.where(x > 0, sums, np.maximum(np.pad(x, [(0, 0), (2, 0)])[:, :-2], -0.5))
    found = fusewright.compile(model, plugins=[plugin], backend=backend).run(net.feeds)
    np.testing.assert_allclose(only(found), expected, rtol=1e-5)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_loops_that_start_serial_and_end_in_vectors(backend):
    plugin = fw.Plugin()

    @plugin.add_op
    class Totals(fw.SequentialOp):
        name = "test.totals"
        input = fw.operand_def(fw.TensorType)

        def infer(self):
            return fw.tensor_type(self.input)

    @plugin.lowers(Totals)
    def write(op, loops):
        rows, columns = fw.tensor_type(op.input).shape
        with loops.serial(rows) as i, loops.parallel(columns) as j:
            above = fw.element_of(op.result, (i - 1, j), [i - 1])
            loops.store(fw.element_of(op.result, (i, j)), above + fw.element_of(op.input, (i, j)))
        loops.store(fw.element_of(op.result, (0, 0)), 7)

    plugin.converts("Totals", domain="test")(lambda node: fw.apply(Totals, node[0]))
    net = Net()
    model = net.model(net.Totals(net.input((5, 37)), domain="test"))
    expected = net.feeds["x0"].cumsum(0)
    expected[0, 0] = 7
    found = fusewright.compile(model, plugins=[plugin], backend=backend).run(net.feeds)
    np.testing.assert_array_equal(only(found), expected)


def test_an_xdsl_dialect_and_pass_are_taken_as_they_are():
    plugin = fw.Plugin()
    plugin.add_dialect(Test)

    @plugin.add_pass(before="compile")
    class Strip(ModulePass):
        name = "strip"

        def apply(self, ctx, op):
            for inner in [inner for inner in op.walk() if inner.name == "test.op"]:
                Rewriter.replace_op(inner, [], inner.operands)

    kind = "!graph.tensor<f32[2]>"
    text = f"""func.func @main(%x: {kind}) -> {kind} {{
      %t = "test.op"(%x) : ({kind}) -> {kind}
      %y = graph.neg %t : f32[2]
      func.return %y : {kind}
    }}"""
    model = interpreted(text.encode(), plugin)
    assert only(model.run({"x": np.float32([1, 2])})).tolist() == [-1, -2]
    with pytest.raises(fusewright.Error, match=r"test\.op cannot be lowered.*a pass that replaces"):
        interpreted(text.encode(), plugin, disable="strip")


def with_op(element, convert=lambda op, x: fw.apply(op, x, by=1)):
    """The result, on ones, of an op whose element is `element(read, i)`."""
    plugin = fw.Plugin()

    @plugin.add_op
    class Mine(fw.IndexedOp):
        name = "test.mine"
        input = fw.operand_def(fw.TensorType)
        by = fw.prop_def(fw.IndexAttr)

        def infer(self):
            return fw.tensor_type(self.input)

        def element(self, at):
            return element(lambda *index: fw.element_of(self.input, index), *at)

    plugin.converts("Mine", domain="test")(lambda node: convert(Mine, node[0]))
    net = Net()
    model = net.model(net.Mine(net.input(np.ones(3, np.float32)), domain="test"))
    return only(interpreted(model, plugin).run(net.feeds))


def test_an_index_is_a_value_too():
    assert with_op(lambda x, i: x(i) + fw.position(2 * i).to(x(i).dtype)).tolist() == [1, 3, 5]


@pytest.mark.parametrize(
    ("element", "convert", "error", "message"),
    [
        (lambda x, i: x(i) if x(i) < 0 else -x(i), None, TypeError, "cannot branch.*`select`"),
        (lambda x, i: max(x(i), 0), None, TypeError, "cannot branch"),
        (lambda x, i: x(-1), None, IndexError, "does not count from the end"),
        (lambda x, i: x(i, 0), None, IndexError, "has 1 axes, and the index 2"),
        (lambda x, i: x(i) < 0, None, fusewright.Error, "infers float32, and its element is bool"),
        (lambda x, i: 1.0, None, fusewright.Error, "must be a Term"),
        (None, lambda op, x: x if x < 0 else -x, TypeError, "cannot branch.*`where`"),
        (None, lambda op, x: fw.apply(op, x), TypeError, r"has the properties \['by'\]"),
        (None, lambda op, x: fw.apply("exp", x, x), TypeError, "takes 1 operands, not 2"),
        (None, lambda op, x: None, fusewright.Error, "must give tensors, not None"),
    ],
)
def test_a_slip_in_an_op_is_an_error_and_no_wrong_value(element, convert, error, message):
    with pytest.raises(error, match=message):
        with_op(element, *filter(None, [convert]))


def with_rule(pattern, function, **fields):
    plugin = fw.Plugin()
    namespace = {"name": "mine", "rules": [fw.rule(pattern)(function)], **fields}
    plugin.add_pass(after="graph-pipeline")(type("Mine", (fw.RulePass,), namespace))
    return plugin


def with_rules(plugin, rules, **place):
    plugin.add_pass(**place)(type("A", (fw.RulePass,), {"name": "a", "rules": rules}))


def halves():
    net = Net()
    x = net.input(np.ones(4, np.float32))
    return net.model(net.Mul(0.5, x), net.Mul(x, 0.25), net.Sub(0.5, x)), net.feeds


def test_a_rule_matches_numbers_in_either_order_and_reads_its_options():
    plugin = with_rule(
        fw.match("mul", "b", 0.5),
        lambda b, options: b + options.offset,
        offset=1.0,
        __annotations__={"offset": float},
    )
    model, feeds = halves()

    def results(**options):
        return [y[0] for y in interpreted(model, plugin, **options).run(feeds).values()]

    assert results() == [2, 0.25, -0.5]
    assert results(insert_before={"compile": "mine{offset=3}"}) == [4, 0.25, -0.5]
    assert results(disable="mine") == [0.5, 0.25, -0.5]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y: y, "takes 'y', and can take only x, b, options, analysis"),
        (lambda x: x.reshape((2, 2)), r"replaced f32\[4\] by f32\[2, 2\]"),
        (lambda x: 3, "returned 3; return a Tensor"),
        (lambda x: x * 2, "never stops"),
    ],
)
def test_a_rule_that_breaks_its_contract_is_named(function, message):
    with pytest.raises(fusewright.Error, match=rf"test_authoring.py:\d+: the rule .* {message}"):
        interpreted(halves()[0], with_rule(fw.match("mul", fw.Constant(""), "x"), function))


def test_a_rules_own_bug_is_raised_as_it_is_with_the_nodes():
    with pytest.raises(ZeroDivisionError) as caught:
        interpreted(halves()[0], with_rule(fw.match("sub"), lambda: 1 / 0))
    assert caught.value.__notes__[0] == "The last match was Sub node 'sub2'."


def test_a_converters_own_bug_is_raised_as_it_is():
    plugin = fw.Plugin()
    plugin.converts("Sub", domain="")(lambda node: {}["typo"])
    with pytest.raises(KeyError, match="typo"):
        interpreted(halves()[0], plugin)
    fusewright.compile(halves()[0], backend="interpreter")


def test_a_policy_forbids_an_edge_and_its_reason_is_reported():
    plugin = fw.Plugin()

    @plugin.add_policy
    class StoreExp(fw.FusionPolicy):
        name = "store-exp"

        def veto(self, producer, reader):
            return fw.Refusal("I said so") if producer.origin[-1].op_type == "Exp" else None

    net = Net()
    y = net.Abs(net.Neg(net.Exp(net.Relu(net.input((4, 8))))))
    report = net.check(y, backends=["interpreter"], plugins=[plugin]).report
    assert [len(group.nodes) for group in report.groups] == [2, 2]
    assert [m.reason for m in report.passes["fuse"].matches if m.reason] == ["I said so"]
    assert interpreted(net.model(y), plugin, disable="store-exp").report.kernel_count == 1


def test_a_cost_model_overrules_ours():
    plugin, overruled = fw.Plugin(), []

    @plugin.add_policy
    class Greedy(fw.FusionPolicy):
        name = "greedy"

        def judge(self, kernel, target, refusal):
            overruled.append(refusal)

    net = Net()
    conv = net.Conv(net.input((1, 4, 10, 10)), net.weight(8, 4, 3, 3))
    y = net.Softmax(conv, axis=1)
    ours = fusewright.compile(net.model(y), backend="interpreter").report.kernel_count
    assert net.check(y, backends=["interpreter"], plugins=[plugin]).report.kernel_count < ours
    assert any(overruled)


def named(base, name):
    return type("Named", (base,), {"name": name, "rules": ()})


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda p: p.add_pass(named(fw.RulePass, "fuse")), "the pass 'fuse', which exists"),
        (lambda p: p.add_pass(named(fw.RulePass, "my pass")), "needs a name such as"),
        (lambda p: p.add_pass(after="fusee")(named(fw.RulePass, "a")), "the nearest are fuse"),
        (lambda p: p.add_policy(named(fw.FusionPolicy, "simplify")), "a name that is taken"),
        (lambda p: p.add_pipeline("compile", "dce"), "a name that is taken"),
        (lambda p: p.add_pipeline("a", "dce,a", after="fuse"), "column 5: the pipeline a contains"),
        (lambda p: p.elementwise("graph.mine")(lambda x: x), "'graph' is built in"),
        (lambda p: p.elementwise("mine")(lambda x: x), "needs a name such as"),
        (lambda p: [p.elementwise("a.b")(lambda x: x) for _ in "12"], "'a.b' twice"),
        (lambda p: p.lowers(p.elementwise("a.b")(lambda x: x)), "only a SequentialOp"),
        (lambda p: p.add_pass(type("A", (fw.RulePass,), {"name": "a"})), "needs `rules = "),
        (lambda p: with_rules(p, fw.rule(fw.match("neg"))(lambda: None)), "needs `rules = "),
        (lambda p: with_rules(p, (lambda: None,)), "each under @rule"),
        (lambda p: with_rules(p, (), after="vectorize"), "the pass a takes the graph level"),
        (lambda p: fw.match("Sigmoid"), "no op 'Sigmoid'; the nearest are sigmoid"),
    ],
)
def test_a_mistake_in_what_is_added_is_named(add, message):
    with pytest.raises(fusewright.Error, match=message):
        add(plugin := fw.Plugin())
        interpreted(halves()[0], plugin)
