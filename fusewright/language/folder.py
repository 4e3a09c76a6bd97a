"""A language model's files, as genai's builder, optimum and transformers.js lay them out."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any

from fusewright.core.errors import ModelError
from fusewright.frontends import hub

# The best come first.
_MODELS = ("model", "decoder_model_merged", "decoder_with_past_model", "decoder_model")
_CONTEXT = ("context_length", "max_position_embeddings", "n_positions", "max_seq_len", "n_ctx")


class Folder:
    """A folder or an `hf:` repository, or one ONNX file in either."""

    def __init__(self, source: str | os.PathLike[str]) -> None:
        if not isinstance(source, str | os.PathLike):
            raise ModelError(f"expected a folder or hf:owner/repo, found {type(source).__name__}")
        self.name = os.fspath(source).rstrip("/") or "/"
        self._is_remote = isinstance(source, str) and hub.names(source)
        if not (self._is_remote or os.path.exists(source)):
            raise ModelError(f"there is no folder {self.name}. Give one, or hf:owner/repo.")
        if self._is_remote and "/" not in self.name:
            raise ModelError(f"{self.name} names no repository. Write it as hf:owner/repo.")
        path = PurePosixPath(self.name if self._is_remote else os.path.abspath(source))
        self._is_file = path.suffix == ".onnx" if self._is_remote else Path(path).is_file()
        home = path.parent if self._is_file else path
        # transformers.js keeps the models in onnx/, and all else beside that.
        is_inner = len(home.parts) > 2 if self._is_remote else home.name == "onnx"
        self._homes = [home, home.parent] if is_inner else [home]

    def _find(self, name: str) -> str | None:
        for place in (str(home / name) for home in self._homes):
            if hub.optional(place) if self._is_remote else os.path.isfile(place):
                return place
        return None

    def file(self, name: str) -> Path | None:
        return hub.locate(place) if (place := self._find(name)) else None

    def text(self, name: str) -> str | None:
        if not (path := self.file(name)):
            return None
        try:
            if not (data := path.read_bytes()):
                raise ValueError("it is empty")
            return data.decode(json.detect_encoding(data))
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot read {name} in {self.name}: {error}") from error

    def settings(self, name: str) -> dict[str, Any]:
        """A JSON file, which is empty if it is not there."""
        try:
            found = json.loads(self.text(name) or "{}")
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{name} in {self.name} is not valid JSON: {error}") from error
        if not isinstance(found, dict):
            raise ModelError(f"{name} in {self.name} must hold a JSON object")
        return found

    @cached_property
    def _configs(self) -> list[dict[str, Any]]:
        """The model's configurations. The first of them to name a setting decides it."""
        genai = self.settings("genai_config.json").get("model")
        generation, config = map(self.settings, ("generation_config.json", "config.json"))
        found = (genai, generation, config, config.get("text_config"))
        return [x if isinstance(x, dict) else {} for x in found]

    @property
    def model(self) -> str:
        """The name of the ONNX file, as `fusewright.compile` takes it."""
        if self._is_file:
            return self.name
        decoder = self._configs[0].get("decoder")
        names = [str(decoder.get("filename"))] if isinstance(decoder, dict) else []
        names += [f"{folder}{stem}.onnx" for stem in _MODELS for folder in ("", "onnx/")]
        inside = (name for name in names if not os.path.isabs(name) and ".." not in name)
        if found := next(filter(None, map(self._find, inside)), None):
            return found
        patterns = () if self._is_remote else ("*.onnx", "onnx/*.onnx")
        others = sorted(str(path) for x in patterns for path in Path(self.name).glob(x))
        if len(others) == 1:
            return others[0]
        cure = f"Name one of {', '.join(others)}." if others else "Export one, or name its file."
        raise ModelError(f"{self.name} has no model.onnx or decoder_model_merged.onnx. {cure}")

    def _integers(self, *keys: str) -> Iterator[int]:
        """The values of some settings, each of which may be a list, or null."""
        for config, key in product(self._configs, keys):
            for x in found if isinstance(found := config.get(key), list) else [found]:
                if type(x) is int or (type(x) is float and x.is_integer()):
                    yield int(x)
                elif x is not None:
                    raise ModelError(
                        f"the setting {key} of {self.name} must be a whole number without quotes, "
                        f"not {json.dumps(x):.60}"
                    )

    @property
    def context_length(self) -> int | None:
        return next((n for n in self._integers(*_CONTEXT) if n > 0), None)

    @property
    def end_tokens(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self._integers("eos_token_id")))
