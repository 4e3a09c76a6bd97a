"""`fusewright.compile` in a notebook, where a model's report shows as explain's page."""

from __future__ import annotations

import copy
from functools import partial, wraps
from html import escape
from pathlib import Path
from typing import Any

from fusewright import compiler
from fusewright.core.errors import Error
from fusewright.core.report import Report
from fusewright.runtime.model import Model

_FRAME = (
    '<iframe srcdoc="{}" title="explain" style="width: 100%; height: 640px; border: 0"></iframe>'
)


def _frame(source: Any, arguments: dict[str, Any], report: Report) -> str | None:
    """Give explain's page in an iframe.

    None leaves the report as text, for a source that is past fusion or has changed since.
    """
    from fusewright.core.progress import Progress
    from fusewright.explaining import html
    from fusewright.explaining.analysis import analyse
    from fusewright.extending import loading

    options = compiler.options_of(**arguments)
    try:
        with loading.activated(options.plugins), Progress() as progress:
            analysis = analyse(compiler.located(source), options, progress, with_text=True)
            page = html.page(analysis)
    except Error:
        return None
    kernels = [tuple(analysis.nodes[n] for n in k.nodes) for k in analysis.explanation.kernels]
    return _FRAME.format(escape(page)) if kernels == [g.nodes for g in report.groups] else None


@wraps(compiler.compile)
def compile(model: Any, **arguments: Any) -> Model:
    compiled = compiler.compile(model, **arguments)
    if not compiler.is_module(model):  # The passes would change a module of IR.
        source = model.absolute() if isinstance(model, Path) else model
        page = partial(_frame, source, arguments, compiled.report)
        compiled.report = copy.copy(compiled.report)
        vars(compiled.report)["_repr_html_"] = page
    return compiled
