"""Writing a lit test's CHECK lines from what its RUN lines print."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fusewright.core import files
from fusewright.core.errors import Error
from fusewright.core.text import contents

_BOM = "\ufeff"
_RUN = re.compile(r"\s*//\s*RUN:(.*)")
_FILECHECK = re.compile(r"(?<![\w/.-])(?:filecheck|FileCheck)(\s[^|<>&;]*|$)")
_PREFIXES = re.compile(r"--?check-prefix(?:es)?[= ]+([\w,-]+)")
_INPUT_FILE = re.compile(r"--?input-file[= ]+(\S+)")
_FUNCTION = re.compile(r'\s*(func\.func\s+(?:\w+\s+)?(@[\w$.-]+|@"[^"]*")\s*\()(.*)')
# What a check must leave out: the header has this machine's target, and the other would split.
_UNCHECKED = re.compile(r"(builtin\.module.*\{|\}|// -----.*|\s*)")
_VALUE = r"%[\w$.-]+"
# FileCheck's own brackets, which must be escaped where they are text.
_SPECIAL = r"\[\[|\{\{"


class _Run(NamedTuple):
    prefixes: list[str]
    output: str


def update(path: Path) -> bool:
    """Write a test's CHECK lines anew, and say whether that changed the file."""
    try:
        old = contents(path).decode()
    except UnicodeDecodeError as error:
        raise Error(f"{path} is not UTF-8 text ({error.reason}). Save it as that.") from error
    lines = re.split(r"\r?\n", old.removeprefix(_BOM).rstrip("\r\n"))
    runs = list(_runs(path, lines))
    if not runs:
        raise Error(
            f"{path} has no RUN line that uses filecheck. Add one, such as: "
            "// RUN: fusewright-opt %s -p my-pass | filecheck %s"
        )
    names = "|".join(re.escape(prefix) for run in runs for prefix in run.prefixes)
    directive = re.compile(
        rf"\s*//\s*({names})(-(NEXT|SAME|NOT|DAG|LABEL|EMPTY|COUNT-\d+))?(\{{\w+\}})?:"
    )
    lines = [line for line in lines if not directive.match(line)]
    checks: dict[int, list[str]] = defaultdict(list)
    for prefix, output in _outputs(path, runs).items():
        for place, block in _blocks(output, lines):
            checks[place] += _checks(block, prefix, path)
    merged = []
    for place, line in enumerate(lines):
        indent = line[: len(line) - len(line.lstrip())]
        merged += [*(indent + check for check in checks[place]), line]
    end = "\r\n" if "\r\n" in old else "\n"
    new = _BOM * old.startswith(_BOM) + end.join([*merged, *checks[len(lines)], ""])
    if new != old:
        files.write(path, new.encode())
    return new != old


def _commands(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Join the continued RUN lines, and give each command with the number of its last line."""
    command = ""
    for number, line in enumerate(lines, 1):
        if found := _RUN.match(line):
            command += f" {found[1].strip()}"
            if command.endswith("\\"):
                command = command[:-1]
            else:
                yield number, command
                command = ""


def _substituted(command: str, paths: Mapping[str, Path]) -> str:
    """Replace lit's %s and the like. Each path becomes one word, inside quotes or outside."""
    quote = ""

    def replace(found: re.Match[str]) -> str:
        nonlocal quote
        if found[1]:
            return quote + shlex.quote(str(paths[found[1]])) + quote
        if found[0] in "'\"" and quote in ("", found[0]):
            quote = "" if quote else found[0]
        return found[0].replace("%%", "%")

    return re.sub(r"""%([sSpt])|%%|\\["']|["']""", replace, command)


def _runs(path: Path, lines: Sequence[str]) -> Iterator[_Run]:
    """Run the RUN lines. One without filecheck runs only if it may write a file for a later one."""
    search = os.pathsep.join([os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
    with tempfile.TemporaryDirectory() as folder:
        whole = path.absolute()
        paths = {"s": whole, "S": whole.parent, "p": whole.parent, "t": Path(folder, "test.tmp")}
        for number, command in _commands(lines):
            checker = _FILECHECK.search(command)
            if checker:
                source = _INPUT_FILE.search(checker[1])
                shown = f"cat {source[1] if source else ''} "
                command = command[: checker.start()] + shown + command[checker.end() :]
            elif "%t" not in command:
                continue
            script = _substituted(command, paths)
            done = subprocess.run(
                ["bash", "-o", "pipefail", "-c", f'not() {{ ! "$@"; }}; {script}'],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                cwd=folder,
                env=os.environ | {"PATH": search},
            )
            if done.returncode:
                said = (done.stderr or done.stdout).rstrip()
                raise Error(f"{path}:{number}: the RUN line exits with {done.returncode}:\n{said}")
            if checker:
                prefixes = ",".join(_PREFIXES.findall(checker[1])) or "CHECK"
                yield _Run(prefixes.split(","), done.stdout)


def _outputs(path: Path, runs: Sequence[_Run]) -> dict[str, str]:
    """Give each run's output under the first of its prefixes whose runs all print the same."""
    chosen: dict[str, str] = {}
    for run in runs:
        for prefix in () if chosen.keys() & run.prefixes else run.prefixes:
            sharing = [other for other in runs if prefix in other.prefixes]
            if all(x.output == run.output and not chosen.keys() & x.prefixes for x in sharing):
                chosen[prefix] = run.output
                break
        if not chosen.keys() & run.prefixes:
            raise Error(
                f"{path}: RUN lines that print different text share the prefix {run.prefixes[0]}. "
                "Give each its own with --check-prefix."
            )
        if all(map(_UNCHECKED.fullmatch, run.output.splitlines())):
            raise Error(f"{path}: the RUN line for {run.prefixes[0]} prints nothing to check")
    return chosen


def _blocks(output: str, source: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Cut the output at its functions, and give each part with the line that it goes above."""
    starts = [(n, found[2]) for n, line in enumerate(source) if (found := _FUNCTION.match(line))]
    place, block = starts[0][0] if starts else len(source), list[str]()
    for line in output.splitlines():
        if found := _FUNCTION.match(line):
            yield place, block
            block = []
            # Checks must stay in the output's order, so a function that moved up stays here.
            later = [start for start in starts if start[1] == found[2] and start[0] >= place]
            if later:
                place = later[0][0]
                starts.remove(later[0])
        block.append(line)
    yield place, block


def _checks(block: Sequence[str], prefix: str, path: Path) -> Iterator[str]:
    patterns, width, follows = _Patterns(path), len(f"{prefix}-LABEL:"), False

    def check(suffix: str, text: str) -> str:
        return f"// {f'{prefix}{suffix}:':<{width}} {text}".rstrip()

    margin = min(
        (len(x) - len(x.lstrip()) for x in block if not _UNCHECKED.fullmatch(x)), default=0
    )
    for line in block:
        if _UNCHECKED.fullmatch(line):
            follows = False
        elif found := _FUNCTION.match(line):
            yield check("-LABEL", found[1])
            yield check("-SAME", f"    {patterns.of(found[3])}")
            follows = True
        else:
            yield check("-NEXT" if follows else "", patterns.of(line[margin:]))
            follows = True


class _Patterns:
    """Turns the lines of one function into patterns, with a variable for each SSA value."""

    def __init__(self, path: Path) -> None:
        # The test's own path, and places in it, which move as checks are added.
        whole, folder = (re.escape(str(x)) for x in (path.absolute(), path.absolute().parent))
        here = rf"(?:{whole}|\bstdin):\d+:\d+|{folder}"
        self._token = re.compile(
            rf'(?P<here>{here})|(?P<special>{_SPECIAL})|(?P<quote>(?<!\\)")|{_VALUE}'
        )
        self._variables: dict[str, str] = {}

    def of(self, line: str) -> str:
        results = re.match(rf"\s*({_VALUE}(:\d+)?(, )?)+ = ", line)
        is_quoted = False

        def replace(found: re.Match[str]) -> str:
            nonlocal is_quoted
            is_quoted ^= bool(found["quote"])
            if found["here"]:
                return "{{.*}}"
            if found["special"]:
                return "{{" + re.escape(found[0]) + "}}"
            if found["quote"] or is_quoted:
                return found[0]
            is_new = found[0] not in self._variables
            if is_new or (results and found.start() < results.end()):
                return f"%[[{self._variable(found[0])}:[^ ,]+]]"
            return f"%[[{self._variables[found[0]]}]]"

        return self._token.sub(replace, line)

    def _variable(self, value: str) -> str:
        if value not in self._variables:
            name = value[1:].upper()
            is_good = re.fullmatch(r"(?!V\d+$)[A-Z]\w*", name, re.ASCII)
            is_free = name not in self._variables.values()
            self._variables[value] = name if is_good and is_free else f"V{len(self._variables)}"
        return self._variables[value]
