"""What `fusewright-opt` says about itself. The lit tests run it on IR."""

import re
import subprocess
import sys

import pytest

from fusewright import pipeline
from fusewright.cli import opt
from fusewright.pass_manager import catalog, planning


def test_help_and_version_load_no_compiler():
    code = (
        "import sys; from fusewright.cli import opt; opt.main(['--help']); opt.main(['--version']);"
        "sys.exit('xdsl' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stdout.startswith("usage: fusewright-opt")


def test_the_short_help_names_only_real_options(capsys):
    assert opt.main(["--help"]) == 0
    short = set(re.findall(r"^  (-[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    with pytest.raises(SystemExit):
        opt.main(["--help-all"])
    real = set(re.findall(r"-[\w-]+", capsys.readouterr().out))
    assert short - real == {"--list-passes", "--help-all"}


def test_it_lists_every_pass(capsys):
    assert opt.main(["--list-passes"]) == 0
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert listed >= {step.name for step in pipeline.all_passes()}


def test_the_catalog_finds_each_pass_that_the_pipeline_has():
    known = {step.name: step for step in pipeline.by_name().values()}
    found = {name: catalog._named(name) for name in catalog._homes()}
    assert {name: step for name, step in found.items() if step} == known


def test_the_catalog_reads_a_list_as_the_planner_does_and_leaves_it_the_rest():
    text = 'set-target{target="generic"}, cse,fuse{without="fuse-epilogues"},unroll{factor=2}'
    assert catalog.listed(text) == planning.parse(text)
    for other in ("graph-pipeline", "conv_bn_fuse", "no-such-pass"):
        assert catalog.listed(f"cse,{other}") is None
