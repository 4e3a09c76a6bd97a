"""The onnx package's backend node tests. `make conformance` runs them all."""

import random

from support import conformance

SEED, PASSING, REFUSED = 0, 16, 16


def test_a_seeded_sample_has_the_listed_outcomes():
    cases, listed = conformance.cases(), conformance.expected_failures()
    assert listed <= cases.keys()
    assert len(cases.keys() - listed - set(conformance.NOISY)) >= 2150
    rng = random.Random(SEED)
    sample = rng.sample(sorted(cases.keys() - listed), PASSING) + rng.sample(
        sorted(listed), REFUSED
    )
    for name in sample:
        outcome, detail = conformance.run(cases[name])
        assert outcome == conformance.expected_outcome(name, listed), f"{name}: {detail}"
