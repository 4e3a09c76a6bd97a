"""Commands that skip the compiler's imports, by forking from a process that has done them.

Each is still a process of its own, with its caller's streams, folder and environment.
`python -m support.warm COMMAND...` runs a command, such as lit, that finds them on its PATH.
"""

import argparse
import json
import os
import runpy
import socket
import socketserver
import subprocess
import sys
import traceback
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from fusewright.cli import process

_COMMANDS = {
    "filecheck": "filecheck",
    "fusewright": "fusewright",
    "fusewright-opt": "fusewright.cli.opt",
    "run-page": "support.manual.page",
}
_IMPORTS = (
    "fusewright.backends.images",
    "fusewright.frontends.reading",
    "fusewright.pass_manager.planning",
    "fusewright.frontends.onnx.ops",
    "fusewright.cli.opt_tool",
    "fusewright.compiler",
    "fusewright.debugging.verifying",
    "fusewright.plugin",
    "xdsl.dialects.math",
    "filecheck.main",
    "onnxruntime",
)
_CLIENT = """\
#!{python} -IS
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect({address!r})
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(json.dumps([{module!r}, sys.argv, os.getcwd(), dict(os.environ)]).encode())
    server.shutdown(socket.SHUT_WR)
    sys.exit(int(server.recv(8) or 1))
"""


class _Command(socketserver.StreamRequestHandler):
    def handle(self):
        for number, stream in enumerate(socket.recv_fds(self.request, 1, 3)[1]):
            os.dup2(stream, number)
        # The server's own streams remember what kind of file they were opened on.
        sys.stdin, sys.stdout, sys.stderr = (
            os.fdopen(number, mode, closefd=False) for number, mode in enumerate("rww")
        )
        sys.stderr.reconfigure(errors="backslashreplace", line_buffering=True)
        module, sys.argv, folder, environment = json.load(self.rfile)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        status = 0
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as end:
            status = int(end.code or 0)
        except Exception:
            traceback.print_exc()
            status = 1
        with suppress(BrokenPipeError):  # The next command of a pipe may have ended.
            sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(b"%d" % status)


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


@contextmanager
def commands(folder):
    """Put the commands in `folder`, and give an environment that finds them."""
    address = str(folder / "socket")
    for name, module in _COMMANDS.items():
        script = folder / name
        script.write_text(_CLIENT.format(python=sys.executable, address=address, module=module))
        script.chmod(0o755)
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    start = [sys.executable, "-c", f"from support import warm; warm._serve({address!r})"]
    with subprocess.Popen(start, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            yield os.environ | {"PATH": path}
        finally:
            server.kill()


def _serve(address):
    with process.tuned():
        for name in _IMPORTS:
            import_module(name)
    with _Server(address, _Command) as server:
        print("ready", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run a command that finds the warm ones.")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    command = parser.parse_args().command
    with TemporaryDirectory() as folder, commands(Path(folder)) as environment:
        sys.exit(subprocess.call(command, env=environment))
