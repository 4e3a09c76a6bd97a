"""An extra brings all that its feature needs. Installing torch is too slow for `make packaging`."""

import pytest

from support import decoders
from support.shipping import run

TORCH_COMPILE = """
import torch
module = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU()).requires_grad_(False)
compiled = torch.compile(module, backend="fusewright", options={"strict": True})
x = torch.randn(4, 8)
torch.testing.assert_close(compiled(x), module(x))
"""


@pytest.mark.slow
def test_both_installs_generate_and_serve_torch_compile(clone, wheel, pip, tmp_path):
    model = decoders.decoder()
    decoders.write_folder(tmp_path / "decoder", model)
    expected = [f"w{token}" for token in decoders.ByHand(model).greedy([1, 3, 4, 1], 5)]
    generate = ["generate", "decoder", "--prompt", "w3 w4", "--max-tokens", "5"]
    # After a name, pip takes a git URL only if it has a host.
    for url in (wheel.as_uri(), f"git+file://localhost{clone}"):
        pip("install", "--no-compile", f"fusewright[text] @ {url}")
        assert run("env/bin/fusewright", *generate).split() == expected
        pip("install", "--no-compile", f"fusewright[torch] @ {url}")
        run("env/bin/python", "-c", TORCH_COMPILE)
        pip("uninstall", "--yes", "fusewright")
