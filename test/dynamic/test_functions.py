"""Functions, and what the importer says of nodes that are not valid."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import fusewright
from support.onnx_text import check, floats, interpret, parse

LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def test_local_functions_nest_and_take_attributes_and_optional_inputs():
    model = f"""g (float[n] x) => (float[] y, float[] z) <float top = {{0.5}}> {{
        y = local.Outer<slope = 0.3>(x, top)
        z = local.Outer(x)
    }}
    {LOCAL} Outer <slope: float = 0.7> (a, high) => (c) {{
        b = local.Inner<k = @slope>(a)
        c = Clip(b, "", high)
    }}
    {LOCAL} Inner <k> (x) => (y) {{ y = LeakyRelu<alpha: float = @k>(x) }}"""
    found, x = interpret(model).run({"x": floats(9)}), floats(9)
    np.testing.assert_allclose(found["y"], np.where(x < 0, x * 0.3, x).clip(None, 0.5), rtol=1e-6)
    np.testing.assert_allclose(found["z"], np.where(x < 0, x * 0.7, x), rtol=1e-6)


def test_a_standard_definition_is_reported_as_its_node(monkeypatch):
    from fusewright.frontends.onnx.node import CONVERTERS

    for op_type in ("Softsign", "Celu"):
        monkeypatch.delitem(CONVERTERS, ("", op_type), raising=False)
    model = "g (float[n] x) => (float[] z) { y = Softsign(x)  z = Celu<alpha = 2.0>(y) }"
    (group,) = check(model, {"x": floats(7)}, backends=["interpreter"]).report.groups
    assert [node.op_type for node in group.nodes] == ["Softsign", "Celu"]


def test_one_error_lists_the_unsupported_ops_of_subgraphs_and_functions():
    with pytest.raises(fusewright.Error, match=r"Bar \(1\), Foo \(2\), local.Baz \(1\)"):
        interpret(f"""g (bool c, float[2] x) => (float[] z) {{
            y = If(c) <
                then_branch = a () => (float[] p) {{ p = Foo(x) }},
                else_branch = b () => (float[] p) {{ p = local.F(x) }}>
            z = Foo(y)
        }}
        {LOCAL} F (a) => (c) {{ b = Bar(a)  c = local.Baz(b) }}""")


def test_an_old_opset_serves_for_ops_that_have_not_changed():
    model = interpret("g (float[2] x) => (float[2] y) { y = Relu(x) }", opset=6)
    assert model.run({"x": [-1.0, 2.0]})["y"].tolist() == [0, 2]
    with pytest.raises(fusewright.Error, match=r"Add \(1\). It has opset 6; convert"):
        interpret("g (float[2] x) => (float[2] z) { y = Relu(x)  z = Add(y, y) }", opset=6)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("y = Add(x)", "Add node .*at least 2 inputs"),
        ("y = Relu(x, x)", "Relu node .*at most 1 inputs"),
        ("y, z = Relu(x)", "Relu node .*at most 1 outputs"),
        ('y = Add(x, "")', "Add node .*input B is missing"),
        ("y = Add(x, i)", r"Add node .*one type, found tensor\(float\) and tensor\(int64\)"),
        ("y = Sqrt(i)", r"Sqrt node .*found tensor\(int64\)"),
        ("y = Concat(x, x)", "Concat node .*'axis' is missing"),
        ("y = Softmax<axis = 0.5>(x)", "Softmax node .*'axis' to be INT, found FLOAT"),
        ("y = ReduceSum<axes = [0]>(x)", "ReduceSum node .*no attribute 'axes' at opset 18"),
        ("y = Gelu(x)", "Gelu node .*opset 18 does not have this op"),
        ("y = local.F(x)", "F node .*calls itself"),
        ("y = Relu(x)  y = Neg(x)", "Relu node .* and Neg node .* both give 'y'"),
        ("y = Relu(w)", "Relu node .* reads 'w', which nothing gives"),
        ("y = Identity(i)", r"output 'y' is declared as tensor\(float\).*tensor\(int64\)"),
        ("y = SequenceConstruct(x)", r"output 'y' is declared as tensor\(float\).*seq"),
        (
            'y = Loop("", "", x) <body = b (int64 n, bool c) => (bool c, float[2] x) {}>',
            "Loop node .*expected 3 inputs in its body, found 2",
        ),
    ],
)
def test_a_malformed_node_is_named(node, message):
    with pytest.raises(fusewright.Error, match=message):
        interpret(f"""g (float[2] x, int64[2] i) => (float[2] y) {{ {node} }}
        {LOCAL} F (a) => (b) {{ b = local.F(a) }}""")


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(indices):
    model = parse("g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    parts = numpy_helper.from_array(floats(2), "w"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    check(model, {"x": floats(2, 3)}, backends=["interpreter"])
