"""Every command, snippet and printed result in the README and docs/ is real."""

import re
import shutil
import subprocess
from importlib.util import find_spec

import pytest

from support import warm
from support.manual import checkout
from support.manual.blocks import FENCE, PAGES, ROOT, blocks_of


def _cases(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def run_page(tmp_path_factory):
    cache = {
        "FUSEWRIGHT_CACHE": str(tmp_path_factory.mktemp("cache")),
        "FUSEWRIGHT_CACHE_SIZE": "99",
    }
    with warm.commands(tmp_path_factory.mktemp("bin")) as environment:
        yield lambda *arguments: subprocess.run(
            ["run-page", *arguments],
            cwd=tmp_path_factory.mktemp("page"),
            env=environment | cache,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )


@_cases([page for page in PAGES if any(blocks_of(page))])
def test_blocks_run(page, run_page):
    done = run_page(page)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@_cases([page for page in PAGES if any(block.slow for block in blocks_of(page))])
def test_slow_blocks_run(page, run_page):
    for block in blocks_of(page):
        for program in filter(None, block.marks.get("needs", "").split(",")):
            if not (shutil.which(program) or find_spec(program)):
                pytest.skip(f"{program} is not installed")
    done = run_page(page, "--slow")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nfusewright cache --no-such-flag | cat\ntrue\n```",
        "```sh fails\ntrue\n```",
        "```sh\nmake no-such-target\n```",
        '```sh\npip install ".[hub,no_such_extra]"\n```',
        '```sh\nmake bench ARGS="--no-such-flag"\n```',
        "```python\nfusewright.no_such_name\n```",
        "```python\nprint(1, 2)\n```\n```text output\n2 ... 1\n```",
        "```python from=README.md\nno_such_line()\n```",
        "```mlir\ngraph.no_such_op\n```",
        "```c\nint untested;\n```",
        "```\nfusewright run untested.onnx\n```",
    ],
)
def test_a_wrong_block_is_noticed(text, run_page, tmp_path):
    (tmp_path / "page.md").write_text(text)
    done = run_page(tmp_path / "page.md")
    assert done.returncode == 1
    assert "in the block at" in done.stderr


def _prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def test_commands_in_prose_exist():
    spans = {span for page in PAGES for span in re.findall(r"`([^`\n]+)`", _prose(page))}
    for command in sorted(filter(checkout.COMMAND.fullmatch, spans)):
        checkout.check(command)


def _anchors(page):
    titles = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def _links(page):
    """The path and the anchor of each relative link."""
    prose = re.sub(r"`[^`\n]+`", "", _prose(page))
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)


@_cases(PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in _links(page):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in _anchors(target), f"{name}#{anchor}"


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    listed = {(index.parent / name).resolve() for name, _ in _links(index)}
    assert {page.resolve() for page in index.parent.rglob("*.md")} - listed == {index.resolve()}


def test_the_pages_that_the_source_names_exist():
    folders = ("dialects", "frontends", "fusewright", "lowering", "test", "transforms")
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.py"))
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
