"""A file that is damaged, or asks for too much, gets an error with its line and the cause."""

import random
from pathlib import Path

import pytest

import fusewright
from fusewright.frontends import reading

FILES = Path(__file__).parent / "files"
T = "tensor<4xf32>"


def function(body, others=""):
    return f"func.func @main(%x: {T}) -> {T} {{\n{body}\nreturn %y : {T}\n}}\n{others}"


def generic(read="d0", write="d0", body="linalg.yield %a : f32"):
    maps = f"[affine_map<(d0) -> ({read})>, affine_map<(d0) -> ({write})>]"
    return function(
        f'%y = linalg.generic {{indexing_maps = {maps}, iterator_types = ["parallel"]}} '
        f"ins(%x : {T}) outs(%x : {T}) {{\n^bb0(%a: f32, %b: f32):\n{body}\n}} -> {T}"
    )


def calls(depth, times):
    """Each function calls the next one some times."""
    others = f"func.func private @f{depth}(%y: {T}) -> {T} {{ return %y : {T} }}\n"
    for n in range(depth):
        body = "".join(f"%{k} = call @f{n + 1}(%y) : ({T}) -> {T}\n" for k in range(times))
        others += f"func.func private @f{n}(%y: {T}) -> {T} {{\n{body}return %0 : {T} }}\n"
    return function(f"%y = call @f0(%x) : ({T}) -> {T}", others)


def constant(value, kind=T):
    return function(f"%c = arith.constant {value} : {kind}\n%y = arith.addf %x, %x : {T}")


BAD = {
    r":2: the op 'stablehlo.abs' is not supported. Lower": function(f"%y = stablehlo.abs %x : {T}"),
    r":4: the op 'math.ctpop' is not": generic(body="%c = math.ctpop %a : i32"),
    r":2: the op 'tensor.gather' is not": function(f'%y = "tensor.gather"(%x) : ({T}) -> {T}'),
    r":2: it is not valid MLIR": function(f"%y = arith.addf %x, : {T}"),
    r"line 2.*an indexing map reaches outside": generic(read="d0 + 1"),
    r"line 2.*the map of a result must": generic(write="3 - d0"),
    r"line 2.*expected a body that yields 1": generic(body="linalg.yield"),
    r"line 2.*before its definition": function(f"%y = arith.negf %y : {T}"),
    r"line 2.*a slice reaches outside": function(
        f"%y = tensor.extract_slice %x[1] [4] [1] : {T} to {T}"
    ),
    r"line 2.*lacks the resource '__elided__'": constant("dense_resource<__elided__>"),
    r"line 2.*expected 4 elements": constant('dense<"0x0000000000000000">'),
    r":2: it is not valid MLIR: non-hex": constant('dense<"0xZZ">'),
    r":2: .*found the shape \[2, 2\]": constant("dense<[[1.0, 2.0], [3.0, 4.0]]>"),
    r":2: .*expected floats": constant("dense<1>"),
    r"line 2.*the type tensor<4xi4> is not": constant("dense<1>", "tensor<4xi4>"),
    r"line 2.*bytes, and the limit": constant("dense<1.0>", "tensor<1000000x1000000xf32>"),
    r"@main calls itself": function(f"%y = call @main(%x) : ({T}) -> {T}"),
    r"@lost is not in the file": function(f"%y = call @lost(%x) : ({T}) -> {T}"),
    r"nodes, and the limit": calls(25, 2),
    r"levels of subgraphs and functions": calls(40, 1),
    r"levels of brackets": constant(f"dense<{'[' * 5000}1.0{']' * 5000}>"),
    r"2 public functions": "\n".join(generic().replace("main", name) for name in "fg"),
}


@pytest.mark.parametrize("message", BAD)
def test_the_error_names_the_cause(message):
    with pytest.raises(fusewright.Error, match=message):
        reading.read(BAD[message].encode(), {})


def test_bytecode_is_refused_as_that():
    with pytest.raises(fusewright.Error, match="MLIR bytecode"):
        reading.read(b"ML\xefR\x0dMLIR19.1.7\x00\x01", {})


def test_a_large_splat_takes_no_memory():
    module = reading.read(constant("dense<1.0>", "tensor<100000x100000xf32>").encode(), {})
    assert "fusewright.weights" not in module.attributes
    assert "graph.broadcast" in {op.name for op in module.walk()}


@pytest.mark.parametrize("count", [4, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("path", sorted(FILES.iterdir()), ids=lambda path: path.stem)
def test_a_damaged_file_is_read_or_refused(path, count):
    rng, words, refused = random.Random(count), path.read_text().split(" "), 0
    places = [n for n, word in enumerate(words) if word]
    for _ in range(count):
        damaged, place = [*words], rng.choice(places)
        alike = [word for word in words if word[:1] == words[place][0]]
        damaged[place] = rng.choice(["", words[place][:-1], *rng.choices(alike, k=4)])
        try:
            reading.read(" ".join(damaged).encode(), {})
        except fusewright.Error as error:
            assert len(str(error)) < 600
            refused += 1
    assert refused
