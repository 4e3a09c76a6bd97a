"""What docs/using/compatibility.md calls public is what surface.txt lists."""

import pytest

from support import surface


@pytest.fixture(scope="module")
def facts():
    return surface.facts()


def test_all_that_was_public_still_is(facts):
    assert sorted(surface.pinned() - facts) == [], "this breaks programs that use a release"


def test_nothing_becomes_public_by_accident(facts):
    advice = "if these are to last, run `python -m support.surface` in test/, and document them"
    assert sorted(facts - surface.pinned()) == [], advice
