"""A compile collects cycles seldom, and leaves the program's own thresholds as they were."""

import gc

import pytest

from fusewright.core.collector import YOUNG_OBJECTS, collecting_seldom


@pytest.mark.parametrize(("own", "meanwhile"), [(900, YOUNG_OBJECTS), (0, 0)])
def test_the_thresholds_return_after_compiles_that_overlap(own, meanwhile, request):
    original = gc.get_threshold()
    request.addfinalizer(lambda: gc.set_threshold(*original))
    gc.set_threshold(own, 11, 12)
    first, second = collecting_seldom(), collecting_seldom()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert gc.get_threshold()[0] == meanwhile
    assert gc.get_threshold() == (own, 11, 12)
