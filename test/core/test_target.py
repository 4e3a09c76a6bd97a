"""A target is one row of a table, from which its architecture and its compiler flags follow."""

import re

import pytest

from fusewright import compiler
from fusewright.backends.c import toolchain
from fusewright.core.target import TARGETS, Target, host_machine
from support.manual.blocks import ROOT


@pytest.mark.parametrize(
    ("target", "machine", "flags", "zig_cpu"),
    [
        (TARGETS["x86-64-v3"], "x86_64", ["-march=x86-64-v3"], "x86_64_v3"),
        (TARGETS["aarch64"], "aarch64", [], "baseline"),
        (TARGETS["generic"], host_machine(), [], "baseline"),
        (Target("aarch64-small", 16, 32, l2=1 << 17), "aarch64", [], "baseline"),
        (Target("riscv64", 4, 32), "riscv64", [], "baseline"),
    ],
)
def test_a_name_gives_the_architecture_and_the_flags(target, machine, flags, zig_cpu):
    assert (target.machine, target.flags) == (machine, flags)
    assert toolchain._target_flags(["zig", "cc"], target) == [f"-mcpu={zig_cpu}"]


def test_the_docstring_of_compile_and_the_manual_list_every_target():
    sentence = re.search(r"target: (.*?)\. ", compiler.compile.__doc__, re.DOTALL)[1]
    assert {*re.findall(r'"(.+?)"', sentence)} == {"native", *TARGETS}
    page = (ROOT / "docs/using/shipping.md").read_text(encoding="utf-8")
    table = page.split("| `--target` |")[1].split("\n\n")[0]
    assert {*re.findall(r"^\| `(.+?)`", table, re.MULTILINE)} == {"native", *TARGETS}
