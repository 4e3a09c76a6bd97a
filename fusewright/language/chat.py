"""Text for a language model: its tokenizer, its chat template, and a conversation."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from fusewright.core.errors import Error, ModelError
from fusewright.language.folder import Folder
from fusewright.language.model import LanguageModel
from fusewright.language.sampling import Sampler

_SPECIAL = ("bos_token", "eos_token", "unk_token", "pad_token")
# Tokens, each of which may be one byte.
_LONGEST_CHARACTER = 4
_BROKEN = "\N{REPLACEMENT CHARACTER}"


def _ready(tokenizer: Any) -> Any:
    """Turn off a tokenizer's padding and truncation, in versions before 1.0 and after it."""
    if hasattr(tokenizer, "compile"):
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


class Text:
    """A model's tokenizer and chat template. Without a template, it continues plain text."""

    def __init__(self, folder: Folder, uses_template: bool = True) -> None:
        try:
            from tokenizers import Tokenizer

            from fusewright.language.templates import render
        except ImportError as error:
            raise Error(
                "text needs the tokenizers and jinja2 packages. Install fusewright's `text` extra."
            ) from error
        if (definition := folder.text("tokenizer.json")) is None:
            raise ModelError(
                f"{folder.name} has no tokenizer.json. Copy it from the model's source."
            )
        try:
            self._tokenizer = _ready(Tokenizer.from_str(definition))
        except Exception as error:  # It raises no narrower class.
            raise ModelError(f"tokenizer.json in {folder.name} is not valid: {error}") from error
        settings = folder.settings("special_tokens_map.json") | folder.settings(
            "tokenizer_config.json"
        )
        tokens = {name: settings.get(name) or "" for name in _SPECIAL}
        self._special = {
            k: x.get("content") if isinstance(x, dict) else x for k, x in tokens.items()
        }
        template = folder.text("chat_template.jinja") or settings.get("chat_template")
        if isinstance(template, list):
            named = (x for x in template if isinstance(x, dict) and x.get("name") == "default")
            template = next(named, {}).get("template")
        self.template = template if uses_template else None
        self._render = render

    def prompt(self, messages: list[dict[str, str]]) -> str:
        if not self.template:
            return "".join(message["content"] for message in messages)
        return self._render(self.template, messages, **self._special)

    def encode(self, text: str, is_start: bool) -> list[int]:
        """Tokenize text. Its start gets special tokens, unless a template has written them."""
        text = text.encode(errors="replace").decode()
        found = self._tokenizer.encode(text, add_special_tokens=is_start and not self.template)
        return list(found.ids)

    def decoded(self, tokens: Iterator[int], before: list[int]) -> Iterator[str]:
        """The text that tokens add after others. A character may take several of them."""
        decode = self._tokenizer.decode
        ends = (before[-count:] for count in range(1, _LONGEST_CHARACTER + 1))
        shown = next((end for end in ends if _BROKEN not in decode(end)), before[-1:])
        held: list[int] = []

        def added() -> str:
            old, new = decode(shown), decode(shown + held)
            return str(new[len(old) :] if new.startswith(old) else decode(held))

        for token in tokens:
            held.append(token)
            if (text := added()) and not text.endswith(_BROKEN):
                yield text
                shown, held = held, []
        if text := added():
            yield text


class Pace(NamedTuple):
    """The speed of one reply. Its first token counts toward the prompt's time."""

    prompt_tokens: int
    prompt_seconds: float
    tokens: int
    seconds: float

    def __str__(self) -> str:
        def spell(what: str, tokens: int, timed: int, seconds: float) -> str:
            rate = f", {timed / seconds:.1f} tokens/s" if timed > 0 and seconds else ""
            return f"{what}: {tokens} token{'s' * (tokens != 1)}{rate}"

        prompt = spell("prompt", self.prompt_tokens, self.prompt_tokens, self.prompt_seconds)
        return f"{prompt}; {spell('generated', self.tokens, self.tokens - 1, self.seconds)}"


class Chat:
    """A conversation. The cache is kept for as long as each prompt continues the text so far."""

    def __init__(self, model: LanguageModel, text: Text, system: str | None = None) -> None:
        self._model, self._text, self._context = model, text, model._context()
        self._messages = [{"role": "system", "content": system}] if system else []
        # The text so far, and its tokens that the model has not taken yet.
        self._seen, self._waiting = "", list[int]()
        self.pace = Pace(0, 0, 0, 0)

    def reply(self, content: str, max_tokens: int | None, sampler: Sampler) -> Iterator[str]:
        messages = [*self._messages, {"role": "user", "content": content}]
        prompt, context = self._text.prompt(messages), self._context
        if self._seen and prompt.startswith(self._seen):
            ids = self._waiting + self._text.encode(prompt[len(self._seen) :], False)
        else:
            ids, context = self._text.encode(prompt, True), self._model._context()
        tokens = self._model._continue(context, ids, max_tokens, sampler, self._model.end_tokens)
        known, answer = [*context.tokens, *ids], ""
        for piece in self._text.decoded(self._timed(tokens, len(ids), known), ids):
            answer += piece
            yield piece
        self._messages = [*messages, {"role": "assistant", "content": answer}]
        self._context, self._seen = context, prompt + answer
        self._waiting = known[len(context.tokens) :]

    def _timed(self, tokens: Iterator[int], prompt: int, known: list[int]) -> Iterator[int]:
        start, times = time.perf_counter(), []
        for token in tokens:
            times.append(time.perf_counter())
            known.append(token)
            yield token
        first, last = (times[0], times[-1]) if times else (time.perf_counter(),) * 2
        self.pace = Pace(prompt, first - start, len(times), last - first)
