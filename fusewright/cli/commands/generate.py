"""Have a language model answer a prompt, or chat with it.

The text goes to stdout as it comes, and the tokens a second to stderr. Without --prompt, each
line of stdin is a turn of one conversation.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator

from fusewright.cli import flags
from fusewright.core.errors import InputError, OptionError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_compile_flags(parser, what="a folder or hf:owner/repo, or one ONNX file in it")
    group = parser.add_argument_group("generating")
    group.add_argument("--prompt", metavar="TEXT", help="answer this, and exit")
    group.add_argument("--system", metavar="TEXT", help="the system's message in the chat template")
    group.add_argument(
        "--raw", action="store_true", help="continue the text, with no chat template"
    )
    group.add_argument("--max-tokens", type=int, metavar="N", help="default: until an end token")
    group.add_argument("--temperature", type=float, metavar="T", help="default: 0, the likeliest")
    group.add_argument("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens")
    group.add_argument("--top-p", type=float, metavar="P", help="draw from the likeliest share P")
    group.add_argument("--seed", type=int, metavar="N", help="draw the same tokens each time")


def _turns() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        if text := line.decode("utf-8-sig", "replace").strip():
            yield text


def run(args: argparse.Namespace) -> int:
    from fusewright.language.chat import Chat, Text
    from fusewright.language.folder import Folder
    from fusewright.language.model import LanguageModel
    from fusewright.language.sampling import Sampler, require_count

    sampler = Sampler(args.temperature, args.top_k, args.top_p, args.seed)
    require_count("--max-tokens", args.max_tokens)
    text = Text(folder := Folder(args.model), uses_template=not args.raw)
    if args.system and not text.template:
        raise OptionError("--system needs a chat template, and none is in use")
    options = flags.options_of(args, folder.model, is_decoder=True)
    options = flags.tuned(options, folder.model, args.save_schedule)
    chat = Chat(LanguageModel._of(args.model, options), text, args.system)
    for turn in _turns() if args.prompt is None else [args.prompt]:
        try:
            for piece in chat.reply(turn, args.max_tokens, sampler):
                print(piece, end="", flush=True)
        except InputError as error:
            if args.prompt is not None or not sys.stdin.isatty():
                raise
            print(f"fusewright: error: {error}", file=sys.stderr)
            continue
        print(flush=True)
        print(chat.pace, file=sys.stderr)
    return 0
