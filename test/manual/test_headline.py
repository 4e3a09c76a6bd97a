"""The README's figures are those of the published models on the page of performance."""

import re
from statistics import geometric_mean

from benchmarks import suites
from support.manual.blocks import ROOT


def _table(page, heading):
    """The rows of the first table under a heading, down to its mean."""
    section = (ROOT / page).read_text(encoding="utf-8").split(f"\n## {heading}")[1]
    lines = re.findall(r"^\|(.*)\|$", section, re.MULTILINE)[2:]
    rows = [[cell.strip(" *") for cell in line.split("|")] for line in lines]
    last = next(place for place, row in enumerate(rows) if row[0].startswith("Geometric mean"))
    return rows[: last + 1]


def test_the_mean_is_that_of_its_rows_and_no_row_is_synthetic():
    *rows, mean = _table("docs/using/performance.md", "Published models")
    for column in (3, 4, 6, 7):
        assert f"{geometric_mean(float(row[column]) for row in rows):.2f}" == mean[column]
    for suite, cases in suites.all_suites().items():
        synthetic = {name for name, build in cases.items() if suites.is_synthetic(suite, build)}
        assert synthetic.isdisjoint(row[0] for row in rows)


def test_the_readme_repeats_the_figures_for_one_thread():
    published = _table("docs/using/performance.md", "Published models")
    assert [row[1:] for row in _table("README.md", "Speed")] == [row[3:5] for row in published]


def test_the_readme_has_no_figure_of_its_own():
    def figures(text):
        return set(re.findall(r"\b\d+\.\d+\b", text))

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    published = (ROOT / "docs/using/performance.md").read_text(encoding="utf-8")
    assert figures(readme.split("\n## Speed")[1].split("\n## Docs")[0]) <= figures(published)
