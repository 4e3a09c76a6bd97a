"""JSON that a release's `explain` wrote still opens. Never write that file again."""

import json
from pathlib import Path

from fusewright.cli.main import main

STORED = Path(__file__).with_name("data") / "version_1" / "explain.json"


def _cut_to(old, new):
    """`new`, without the fields that `old` lacks."""
    if isinstance(old, dict):
        return {key: _cut_to(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [_cut_to(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_no_field_is_lost_or_changed(capsys):
    assert main(["explain", str(STORED), "--format", "json"]) == 0
    stored = json.loads(STORED.read_text(encoding="utf-8"))
    assert _cut_to(stored, json.loads(capsys.readouterr().out)) == stored


def test_it_is_shown_as_text(capsys):
    assert main(["explain", str(STORED)]) == 0
    assert "relu1 -> flatten2 (kernels 0 -> 1, 128.0 KiB)" in capsys.readouterr().out
