"""`torch.compile(model, backend="fusewright")`: sizes, memory, mutation and eager parts."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import fusewright
from fusewright.plugin import Plugin
from fusewright.runtime.native import NativeEngine
from support.pytorch import agree, check, strictly


@torch.library.custom_op("fusewright_tests::snake", mutates_args=())
def snake(x: torch.Tensor, alpha: float = 2.0) -> torch.Tensor:
    return x + torch.sin(alpha * x) ** 2 / alpha


snake.register_fake(lambda x, alpha=2.0: torch.empty_like(x))


@pytest.fixture
def warned(monkeypatch):
    messages = []
    monkeypatch.setattr("fusewright.torch_backend.backend.warn", messages.append)
    return messages


def test_a_convolution_takes_its_norm_and_activation_in(compiles):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()).eval()
    model[1].running_var.uniform_(0.5, 2)
    check(model, torch.randn(2, 3, 9, 9))
    assert compiles[0].report.passes["conv_bn_fuse"].applied == 1
    assert [port.shape for port in compiles[0].inputs] == [(2, 3, 9, 9)]


def test_a_view_that_negates_its_memory_keeps_its_sign():
    check(lambda x: x * 2, torch.tensor([1 + 2j]).conj().imag)


def test_one_compile_serves_all_sizes(compiles):
    def attend(x, mask):
        heads = x.view(*x.shape[:2], 2, -1).transpose(1, 2)
        y = F.scaled_dot_product_attention(heads, heads, heads, mask[:, None, None])
        return y.transpose(1, 2).flatten(2)[:, 1:] / x.shape[1], x.shape[1] * 2

    compiled = strictly(attend, dynamic=True)
    for batch, length in (2, 5), (3, 17), (4, 4):
        x, mask = torch.randn(batch, length, 8), torch.rand(batch, length) > 0.3
        mask[0] = False
        agree(compiled(x, mask), attend(x, mask))
    assert len(compiles) == 1


def test_numbers_that_change_are_not_compiled_in():
    def shifted(x, count, factor):
        return x * factor + count

    compiled, x = strictly(shifted, dynamic=True, backend="interpreter"), torch.randn(3)
    for numbers in (3, 0.5), (-4, 2.5), (7, -1.0):
        agree(compiled(x, *numbers), shifted(x, *numbers))


def test_tensors_pass_in_their_own_memory_with_eager_strides(monkeypatch):
    seen, run_at = [], NativeEngine.run_at
    monkeypatch.setattr(NativeEngine, "run_at", lambda *args: (seen.extend(args[1]), run_at(*args)))
    last = torch.randn(8, 16, 20, 20).contiguous(memory_format=torch.channels_last)
    inputs = last, torch.randn(6, 9)[1::2, 2:], torch.randn(5, 1).expand(5, 4), torch.randn(3, 4).T

    def each(*tensors):
        return [x + 1 for x in tensors]

    outputs = strictly(each)(*inputs)
    agree(outputs, each(*inputs))
    assert sorted(seen) == sorted(x.data_ptr() for x in (*inputs, *outputs))


def test_views_share_memory_as_in_eager():
    def views(x):
        y = x * 2
        return x[1], y, y.T, y[:, ::2], (x + 1)[:, :1].expand(4, 3), x, None

    x = torch.randn(4, 6)
    row, y, *others = check(views, x)(x)
    assert row.data_ptr() == x[1].data_ptr()
    assert [other.data_ptr() for other in others[:2]] == [y.data_ptr()] * 2


def test_a_large_result_outlives_later_calls():
    compiled, x = strictly(lambda x: x + 1), torch.zeros(1 << 16)
    results = [compiled(x + n) for n in range(4)]
    assert [y[-1].item() for y in results] == [1, 2, 3, 4]


def test_mutated_inputs_and_buffers_are_written_back(compiles):
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            x[:, 1:].mul_(2)
            self.total += x.sum(0)
            return x + self.total

    ours, theirs, x = Counter(), Counter(), torch.randn(2, 3)
    compiled, y = strictly(ours), x.clone()
    for _ in range(3):
        agree((compiled(x), x, ours.total), (theirs(y), y, theirs.total))
    assert len(compiles) == 1


def test_threads_follow_pytorch(monkeypatch):
    counts, start, before = [], NativeEngine.__init__, torch.get_num_threads()
    monkeypatch.setattr(NativeEngine, "__init__", lambda *a: (counts.append(a[3]), start(*a))[1])
    compiled = strictly(lambda x: x + 1)
    try:
        for count in 3, 1:
            torch.set_num_threads(count)
            compiled(torch.ones(2))
            assert counts[-1] == count
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("backend", ["c", "interpreter"])
def test_cond_takes_either_branch(backend):
    layer = nn.Linear(4, 4)

    def choose(x):
        return torch.cond(x.sum() > 0, lambda x: layer(x).relu(), lambda x: x.cos(), (x,))

    compiled, x = strictly(choose, backend=backend), torch.rand(3, 4)
    agree([compiled(x), compiled(-x)], [layer(x).relu(), x.cos()])


def test_data_can_decide_a_size():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = check(lambda x: x[x > 0] * 2, torch.randn(4, 5))
        assert compiled(-torch.ones(4, 5)).shape == (0,)


def test_an_assertion_is_checked_in_each_call():
    def positive(x):
        torch._assert_async((x > 0).all(), "expected positive numbers")
        return x

    compiled = check(positive, torch.ones(2), backend="interpreter")
    with pytest.raises(fusewright.Error, match="expected positive numbers"):
        compiled(-torch.ones(2))


def test_an_unknown_op_runs_in_eager_between_compiled_parts(compiles, warned):
    layer = nn.Linear(4, 4)

    def model(x):
        y = layer(x)
        return snake(snake(y.T)).T.relu() + y

    compiled = torch.compile(model, backend="fusewright", options={"backend": "interpreter"})
    for x in torch.randn(3, 4), torch.randn(5, 4), torch.randn(6, 4):
        agree(compiled(x), model(x))
    # Two parts for the first size, and two for any.
    assert len(compiles) == 4
    assert len(warned) == 1
    assert "fusewright_tests.snake (2)" in warned[0]
    with pytest.raises(fusewright.Error, match=r"snake \(2\), first at 'snake at test_backend.py"):
        strictly(model)(x)


def test_random_ops_draw_from_pytorch_in_order(warned):
    def noisy(x):
        return F.dropout(x + 1) * 2 + torch.rand(8)

    results = []
    for function in noisy, torch.compile(noisy, backend="fusewright"):
        torch.manual_seed(1)
        results.append(function(torch.ones(8)))
    agree(*results)
    assert "aten.rand" in warned[0]


def test_gradients_come_from_eager(compiles, warned):
    layer, x = nn.Linear(4, 1), torch.randn(1, 4)
    with torch.enable_grad():
        torch.compile(layer, backend="fusewright")(x).backward()
        with pytest.raises(Exception, match="gradients are needed"):
            strictly(layer)(x)
    agree(layer.weight.grad, x)
    assert len(warned) == 1 and "no_grad" in warned[0] and not compiles
    with torch.enable_grad():
        check(layer.requires_grad_(False), x)


def test_a_plugin_converts_a_custom_op():
    plugin = Plugin()

    @plugin.converts("fusewright_tests.snake", domain="torch")
    def convert(node):
        wave = (node[0] * node.attr("alpha")).apply("sin")
        return node[0] + wave * wave / node.attr("alpha")

    check(lambda x: snake(x) + snake(x, alpha=3.0), torch.randn(5), plugins=plugin)


@pytest.mark.parametrize("options", [{"thread": 1}, {"shapes": {}}, {"strict": "yes"}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(Exception, match=f"OptionError.*{min(options)}"):
        torch.compile(lambda x: x + 1, backend="fusewright", options=options)(torch.ones(1))


def test_a_run_names_the_module_and_the_line_that_fail():
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.tables = nn.ModuleList([nn.Embedding(5, 2)])

        def forward(self, ids):
            return self.tables[0](ids)

    compiled, line = strictly(Tagger()), Tagger.forward.__code__.co_firstlineno + 1
    for wrong in 5, -1:
        with pytest.raises(
            fusewright.Error, match=f"'tables.0/embedding at test_backend.py:{line}'"
        ):
            compiled(torch.tensor([wrong]))
