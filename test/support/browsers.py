"""Running a script in a page, in a headless browser that reaches no network."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
from urllib.parse import unquote

import pytest

BROWSERS = ("chromium", "firefox")
_PATIENCE = 240
_FIREFOX_SETTINGS = {
    "devtools.console.stdout.content": True,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
# Its result, or the first error of any script, goes to the console.
_LISTENER = """<head><script>
const tell = (value) => console.log(`TOLD ${encodeURIComponent(JSON.stringify(value))} END`);
onerror = (error) => tell({error});
</script>"""
_PROBE = """<script>onload = () => setTimeout(() => (async () => {
    const all = (query, root = document) => [...root.querySelectorAll(query)];
    const texts = (query) => all(query).map((item) => item.textContent);
    const named = (text) => all("button, a").find((item) => item.textContent === text);
    const send = (item, event) => item.dispatchEvent(event);
    const click = (item) => send(item, new MouseEvent("click", {bubbles: true, cancelable: true}));
    const press = (key, item = document.body) =>
        send(item, new KeyboardEvent("keydown", {key, bubbles: true}));
    const type = (item, text) => { item.value = text; send(item, new Event("input")); };
    const travel = (steps) => new Promise((done) => {
        addEventListener("popstate", () => setTimeout(done), {once: true});
        history.go(steps);
    });
    SCRIPT
})().then((result) => tell({result}), (error) => tell({error: `${error}`})));</script></body>"""


def _command(browser, profile, width):
    found = shutil.which(browser) or shutil.which(f"{browser}-esr")
    program = found or pytest.skip(f"{browser} is not installed")
    if browser == "firefox":
        lines = (f"user_pref({json.dumps(list(x))[1:-1]});\n" for x in _FIREFOX_SETTINGS.items())
        (profile / "user.js").write_text("".join(lines))
        window = ["--width", str(width), "--height", "800"]
        return [program, "--headless", "--no-remote", "--profile", profile, *window]
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-proxy-server"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    return [program, *flags, f"--user-data-dir={profile}", f"--window-size={width},800"]


def probed(page, script):
    """A page that tells what the body of an async function returns, once it has loaded."""
    start, _, end = page.replace("<head>", _LISTENER, 1).rpartition("</body>")
    return start + _PROBE.replace("SCRIPT", script) + end


def told(browser, page, folder, width=1300):
    (path := folder / "page.html").write_text(page, encoding="utf-8")
    (profile := folder / "profile").mkdir(exist_ok=True)
    command = [*_command(browser, profile, width), path.as_uri()]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **streams) as process:
        watch = threading.Timer(_PATIENCE, os.killpg, (process.pid, signal.SIGKILL))
        watch.start()
        try:
            matches = (re.search(r"TOLD (\S+) END", line) for line in process.stdout)
            found = next(filter(None, matches), None)
        finally:
            watch.cancel()
            os.killpg(process.pid, signal.SIGKILL)
    assert found, f"{browser} told nothing"
    answer = json.loads(unquote(found[1]))
    assert "error" not in answer, answer["error"]
    return answer["result"]
