"""Runs pickled jobs, in a process that starts with a sanitizer's runtime loaded."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support.exposed import Exposed


class Job(NamedTuple):
    """Each of the `callers` makes all the runs, at the same time as the others."""

    name: str
    built: Exposed
    all_feeds: list
    threads: int = 1
    callers: int = 1

    def run(self):
        print("running", self.name, file=sys.stderr, flush=True)
        # NumPy gets each copy from malloc, so it has a sanitizer's red zones on both sides.
        model = self.built.model(np.copy, self.threads)
        with ThreadPoolExecutor(self.callers) as pool:
            others = [pool.submit(self._runs, model) for _ in range(1, self.callers)]
            return [self._runs(model), *(other.result() for other in others)]

    def _runs(self, model):
        return [model.run(feeds) for feeds in self.all_feeds]


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps([job.run() for job in pickle.loads(path.read_bytes())]))
