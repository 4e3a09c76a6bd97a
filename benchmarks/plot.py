"""A bar chart of the speeds in a file that `python -m benchmarks --json` wrote.

python -m benchmarks.plot results.json docs/using/performance.svg
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from benchmarks import summary
from fusewright.measure.race import OURS

_PEERS = {"onnxruntime": "against ONNX Runtime", "openvino": "against OpenVINO"}
_SUITES = ("models", "files", "kinds", "int8")
_BAR = 0.4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    # Only the `bench` extra has it, and --help works without.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows = [row for row in json.loads(args.results.read_text())["rows"] if row["suite"] in _SUITES]
    rows.sort(key=lambda row: row["synthetic"])
    counts = sorted({row["threads"] for row in rows})
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    panels = figure.subplots(1, len(counts), sharex=True, sharey=True, squeeze=False)[0]
    for panel, threads in zip(panels, counts):
        cases = [row for row in rows if row["threads"] == threads]
        for offset, (peer, label) in zip((-_BAR / 2, _BAR / 2), _PEERS.items()):
            speeds = {
                place + offset: results[peer]["median_seconds"] / results[OURS]["median_seconds"]
                for place, results in enumerate(row["results"] for row in cases)
                if peer in results
            }
            panel.barh(list(speeds), list(speeds.values()), _BAR, label=label)
        panel.axvline(1, color="black", linewidth=0.8)
        names = [summary.label(row["case"], row["synthetic"]) for row in cases]
        panel.set_yticks(range(len(cases)), names)
        panel.set(title=f"threads = {threads}", xlabel="times as fast")
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fusewright"}):
        figure.savefig(args.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
