"""One engine of the decoders' race, as a process that times a prompt for each line that it reads.

    python engines.py ENGINE MODEL THREADS LENGTH

It imports only its own engine, so it may run in that engine's environment, and its peak memory
is the engine's.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

# A step takes new tokens and gives the logits of the next. An engine starts a series of steps.
Step: TypeAlias = Callable[[list[int]], Any]
Engine: TypeAlias = Callable[[], Step]


def ours(model: str, threads: int, length: int) -> Engine:
    loaded = import_module("fusewright").LanguageModel(model, threads=threads)
    return lambda: loaded._context().extend


def genai(model: str, threads: int, length: int) -> Engine:
    library = import_module("onnxruntime_genai")
    config = library.Config(model)
    decoder = {"session_options": {"intra_op_num_threads": threads}}
    config.overlay(json.dumps({"model": {"decoder": decoder}}))
    loaded = library.Model(config)

    def start() -> Step:
        settings = library.GeneratorParams(loaded)
        settings.set_search_options(max_length=length, do_sample=False)
        generator = library.Generator(loaded, settings)

        def step(tokens: list[int]) -> Any:
            generator.append_tokens(np.array(tokens, np.int32))
            return generator.get_logits().reshape(-1)

        return step

    return start


def llama(model: str, threads: int, length: int, flash: bool = False) -> Engine:
    library = import_module("llama_cpp")
    counts = {"n_ctx": length, "n_threads": threads, "n_threads_batch": threads}
    loaded = library.Llama(model, flash_attn=flash, verbose=False, **counts)

    def step(tokens: list[int]) -> Any:
        loaded.eval(tokens)
        logits = library.llama_get_logits_ith(loaded.ctx, -1)
        return np.ctypeslib.as_array(logits, (loaded.n_vocab(),))

    def start() -> Step:
        loaded.reset()
        return step

    return start


ENGINES: dict[str, Callable[[str, int, int], Engine]] = {
    "fusewright": ours,
    "genai": genai,
    "llama.cpp": llama,
    "llama.cpp, flash": partial(llama, flash=True),
}


def timed(step: Step, prompt: list[int], steps: int) -> dict[str, Any]:
    """Prefill ends with the first token, and decode is the median step."""
    tokens, seconds, first = prompt, [], None
    for _ in range(steps + 1):
        start = time.perf_counter()
        logits = step(tokens)
        tokens = [int(logits.argmax())]
        seconds.append(time.perf_counter() - start)
        first = logits.copy() if first is None else first
    return {
        "prefill": len(prompt) / seconds[0],
        "decode": 1 / statistics.median(seconds[1:]),
        "logits": np.asarray(first).tolist(),
    }


if __name__ == "__main__":
    sys.path.pop(0)  # The other benchmarks would hide modules of their names.
    engine = ENGINES[sys.argv[1]](sys.argv[2], *map(int, sys.argv[3:5]))
    for line in sys.stdin:
        print(json.dumps(timed(engine(), **json.loads(line))), flush=True)
