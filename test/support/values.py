"""Comparing runs with ONNX Runtime's, where inputs and outputs may be lists, dicts or None."""

import fusewright
from fusewright.measure.feeds import as_arrays
from support.graphs import TOLERANCE, assert_agree, onnxruntime_session


def check(model, *runs, backends=("c", "interpreter"), tolerance=TOLERANCE, **options):
    """Compile once for each backend. It gives the last compiled model."""
    session = onnxruntime_session(model)
    names = [output.name for output in session.get_outputs()]
    expected = [dict(zip(names, session.run(names, feeds))) for feeds in runs]
    for backend in backends:
        compiled = fusewright.compile(model, backend=backend, **options)
        for feeds, wanted in zip(runs, expected):
            found = compiled.run(feeds)
            assert [*map(type, found.values())] == [*map(type, wanted.values())]
            assert_agree(as_arrays(found), as_arrays(wanted), tolerance)
    return compiled
