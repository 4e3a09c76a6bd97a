"""`fusewright.LanguageModel`: token ids in, token ids out."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count
from numbers import Integral
from typing import Any, Self

import numpy as np

from fusewright import compiler
from fusewright.core.dtypes import F32, Array
from fusewright.core.errors import InputError, OptionError, RunError
from fusewright.language.folder import Folder
from fusewright.language.sampling import Sampler, require_count
from fusewright.options import Options, Usage
from fusewright.runtime.model import Model

# Tokens. More at a time would take more memory, and be no faster.
_PIECE = 256
# Of the largest logit. Two ways to the same logits differ by less, even where bytes round.
_SAME_LOGITS = 0.05


class Context:
    """The tokens that a model has seen. A model without a cache gets all of them each time."""

    def __init__(self, model: Model, piece: int) -> None:
        self._inputs = {port.name: port.dtype for port in model.inputs}
        self._has_cache = any(name.startswith("past") for name in self._inputs)
        self._run = model.stream().run if self._has_cache else model.run
        self._piece = piece
        self.tokens: list[int] = []

    def extend(self, tokens: list[int]) -> Array:
        """Add one token or more, and give the logits of the next."""
        piece = self._piece if self._has_cache else len(tokens)
        for start in range(0, len(tokens), piece):
            new = tokens[start : start + piece]
            total, ids = len(self.tokens) + len(new), new if self._has_cache else self.tokens + new
            places = np.arange(total - len(ids), total)
            known = {"input_ids": [ids], "attention_mask": np.ones((1, total), np.int64)}
            known |= {"position_ids": [places], "cache_position": places}
            feeds = {x: np.asarray(known[x], self._inputs[x]) for x in known.keys() & self._inputs}
            try:
                outputs = self._run(feeds)
            except RunError as error:
                where = f"tokens {len(self.tokens) + 1} to {total}, whose largest id is {max(new)}"
                raise RunError(
                    f"the model fails on {where}. Its vocabulary or its context may be smaller. "
                    f"The cause is {error}"
                ) from None
            self.tokens += new
        logits = outputs.get("logits", next(iter(outputs.values())))
        return np.asarray(logits.reshape(-1, logits.shape[-1])[-1], F32)


class LanguageModel:
    """A decoder that keeps its cache in place. Several threads may generate with it at once.

    Args:
        model: A folder or "hf:owner/repo" from genai's builder, optimum or transformers.js, or
            one ONNX file in it.
        options: Those of `fusewright.compile`, such as `threads` and `precision`.
    """

    model: Model
    context_length: int | None
    end_tokens: tuple[int, ...]

    def __init__(self, model: str | os.PathLike[str], **options: Any) -> None:
        self._open(model, compiler.options_of(**options))

    @classmethod
    def _of(cls, model: str | os.PathLike[str], options: Options) -> Self:
        (made := cls.__new__(cls))._open(model, options)
        return made

    def _open(self, model: str | os.PathLike[str], options: Options) -> None:
        if options.usage.state not in ({}, "auto"):
            raise OptionError("a language model finds its state itself; leave out state")
        self._folder = folder = Folder(model)
        self.context_length = folder.context_length
        self.end_tokens = folder.end_tokens
        options = replace(options, usage=Usage(is_decoder=True))
        self.model = compiler.compile_with(folder.model, options)

    @cached_property
    def _piece(self) -> int:
        """How many tokens one run may take.

        A graph that was traced on one new token may lack the causal mask, and must then get one at
        a time.
        """
        ids = next(port for port in self.model.inputs if port.name == "input_ids")
        if isinstance(ids.shape[1], int):
            return 1
        if not any(word in self._folder.model for word in ("merged", "with_past")):
            return _PIECE
        alone = Context(self.model, 1).extend(probe := [5, 1, 9, 3])
        try:
            together = Context(self.model, _PIECE).extend(probe)
        except RunError:
            return 1
        is_same = np.abs(together - alone).max() <= _SAME_LOGITS * np.ptp(alone)
        return _PIECE if is_same else 1

    def generate(
        self,
        ids: Iterable[int],
        max_tokens: int | None = None,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        stop: Iterable[int] | None = None,
    ) -> Iterator[int]:
        """The tokens that follow a prompt, one at a time, until the context is full at most.

        Args:
            ids: The prompt's tokens.
            max_tokens: How many to give at most.
            temperature: Above 0, tokens are drawn at random. By default, the likeliest is taken.
            top_k: Draw only from so many of the likeliest.
            top_p: Draw only from the likeliest that together have this probability.
            seed: The same seed draws the same tokens.
            stop: The tokens that end it, and are not given. By default, `end_tokens`.
        """
        sampler = Sampler(temperature, top_k, top_p, seed)
        ends = self.end_tokens if stop is None else _tokens("stop", stop)
        return self._continue(self._context(), _tokens("ids", ids), max_tokens, sampler, ends)

    def _context(self) -> Context:
        return Context(self.model, self._piece)

    def _continue(
        self,
        context: Context,
        prompt: list[int],
        max_tokens: int | None,
        sampler: Sampler,
        ends: Collection[int],
    ) -> Iterator[int]:
        """Check a prompt at once, and give an iterator of the tokens that follow it.

        The context may lack the last token that this gives.
        """
        require_count("max_tokens", max_tokens)
        length, most = len(context.tokens) + len(prompt), self.context_length
        if not prompt:
            raise InputError("the prompt has no tokens")
        if most and length > most:
            raise InputError(
                f"the prompt has {length} tokens, and the model's context holds {most}. Shorten it."
            )

        def tokens(new: list[int]) -> Iterator[int]:
            for number in count():
                if number == max_tokens or (most and length + number > most):
                    return
                new = [sampler(context.extend(new))]
                if new[0] in ends:
                    return
                yield new[0]

        return tokens(prompt)


def _tokens(name: str, given: object) -> list[int]:
    if isinstance(given, np.ndarray):
        given = (given[0] if given.ndim == 2 and len(given) == 1 else given).tolist()
    tokens: list[Any] = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, bytes) else [None]
    )
    if not all(isinstance(token, Integral) and 0 <= int(token) < 2**31 for token in tokens):
        raise InputError(f"{name} must be a list of token ids, which are numbers of 0 or more")
    return [*map(int, tokens)]
