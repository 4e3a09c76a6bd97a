"""`fusewright update-checks` writes checks that pass, and that notice a change."""

from pathlib import Path

import pytest
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options

from fusewright.cli import main, opt

SOURCE = """// The user's title.

// About the first.
// CHECK-LABEL: @stale
// CHECK-NOT: anything
func.func @first(%x: !graph.tensor<f32[n, 8]>, %i: !graph.tensor<i64[2]>)
    -> !graph.tensor<f32[2, 8]> {
  // CHECK-DAG: older
  %a = graph.abs %x : f32[n, 8]  // Beside an op.
  %b = graph.gather %a, %i axis 0 : f32[2, 8] from [0 "Gather" "100%x [[a]] {{b}}"]
  func.return %b : !graph.tensor<f32[2, 8]>
}

// -----

func.func @first(%x: !graph.tensor<f32[4]>, %y: !graph.tensor<f32[4]>) -> !graph.tensor<f32[4]> {
  %d = graph.sub %x, %y : f32[4]
  func.return %d : !graph.tensor<f32[4]>
}
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_space(tmp_path, monkeypatch):
    (tmp_path / "a b").mkdir()
    monkeypatch.chdir(tmp_path / "a b")


def update(text=None):
    if text is not None:
        Path("t.mlir").write_bytes(text.encode())
    assert main.main(["update-checks", "t.mlir"]) == 0
    return Path("t.mlir").read_bytes().decode()


def passes(output, *words):
    Path("found").write_text(output)
    options = parse_argv_options(["filecheck", "t.mlir", "--input-file", "found", *words])
    return Matcher.from_opts(options).run() == 0


def test_real_passes():
    flags = ["--split-input-file", "-p", "fusion-pipeline"]
    text = update(
        f"// RUN: fusewright-opt %s \\\n// RUN: {' '.join(flags)} | filecheck %s\n{SOURCE}"
    )
    assert opt.main(["t.mlir", *flags, "-o", "out"]) == 0
    output = Path("out").read_text()
    assert passes(output)
    assert passes(output.replace("%i", "%renamed").replace("%1", "%91"))
    assert not passes(output.replace("arith.subf", "arith.addf"))
    assert not passes(output.replace("fusion.read %y", "fusion.read %x"))
    assert not passes(output.replace("100%x", "100%y"))
    assert text.count("// CHECK-LABEL: func.func @first(\n") == 2
    assert "// About the first.\n// CHECK-LABEL" in text
    kept = [line for line in SOURCE.splitlines() if "CHECK" not in line]
    assert [line for line in text.splitlines()[2:] if "CHECK" not in line] == kept


# These stand in for a pass: they print the file's IR, or a part of it.
PRINT = "tail -n +2 %s | grep -v '^ *//'"


def test_it_is_idempotent_and_keeps_a_bom_and_crlf():
    source = f"// RUN: {PRINT} | filecheck %s\n{SOURCE}"
    clean = update(source)
    assert update() == clean
    assert update("\ufeff" + source.replace("\n", "\r\n")) == "\ufeff" + clean.replace("\n", "\r\n")


def test_prefixes_temporary_files_and_failing_commands():
    text = update(
        f"""// RUN: {PRINT} > %t
// RUN: filecheck %s --check-prefixes=CHECK,ALL < %t
// RUN: not sh -c 'echo "$0:7:3: no good"; exit 1' %s | filecheck %s --check-prefixes=CHECK,BAD
{SOURCE}"""
    )
    assert "// CHECK" not in text
    assert "// ALL-LABEL: func.func @first(" in text
    assert passes("/elsewhere/t.mlir:90:3: no good", "--check-prefix=BAD")
    assert not passes("/elsewhere/t.mlir:90:3: good", "--check-prefix=BAD")


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ("", "has no RUN line"),
        ("// RUN: ls absent | filecheck %s\n", "t.mlir:1: the RUN line exits with"),
        ("// RUN: true | filecheck %s\n", "prints nothing to check"),
        (
            "// RUN: echo a | filecheck %s\n// RUN: echo b | filecheck %s\n",
            "share the prefix CHECK",
        ),
    ],
)
def test_a_mistake_leaves_the_file_alone(runs, cause, capsys):
    Path("t.mlir").write_text(runs + SOURCE)
    assert main.main(["update-checks", "t.mlir"]) == 1
    assert cause in capsys.readouterr().err
    assert Path("t.mlir").read_text() == runs + SOURCE


@pytest.mark.parametrize("path", ["%s", '"%s"', "'%s'", '"%S/t.mlir"', "%S/'t.mlir'"])
def test_a_path_with_a_space_may_be_in_quotes_as_lit_needs(path):
    text = update(f'// RUN: echo "it\'s 1%%" | cat - {path} | tail -n 1 | filecheck %s\nlast\n')
    assert "// CHECK:       last" in text
