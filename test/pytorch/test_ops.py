"""The converters, a few of each family. `test_opinfo.py` has PyTorch's own samples for all."""

import pytest
import torch
from torch.nn import functional as F

from support.pytorch import agree, check, strictly

_GROUPED = {"is_causal": True, "enable_gqa": True}


def _arithmetic(x, i):
    return [
        torch.div(x, -0.3, rounding_mode="floor") + (i - 2) // -2 + i % -3 + i / 2,
        torch.atan2(x, x.T.flip(0).T * (i > 0)),
        torch.hypot(x, i.float()).copysign(-x).round(decimals=1),
        (i > 1.5) + (x.double() < 0.1),
        F.elu(x, 0.5) + F.gelu(x, approximate="tanh") + F.softplus(x, 2) + x.abs() ** 0.5,
        torch.exp2(i * 13.0).log2().floor() + (10.0 ** (i + 3)).log10().floor(),
        x.half() * 2 + x.bfloat16(),
        torch.arange(1, 2, 0.25) + x.clamp(-1, 0.5)[:, :4],
    ]


def _indexing(x, i):
    written, cube = x.clone(), x.view(2, 3, 4)
    written[1::2, 2] = 7
    written.diagonal(1).add_(1)
    written[written < -1] = 0
    return [
        written,
        cube[i[0] % 2, :, -i[1] - 1],
        cube.index_put((i[0] % 2, i[1] % 3), x[0, :4], accumulate=True),
        x.scatter_reduce(0, i, x * 2, "mean", include_self=False),
        x.masked_scatter(i > 1, x.flip(1)),
        F.embedding_bag(i[0], x, torch.tensor([0, 2, 2]), mode="mean"),
        *x.topk(2, 0),
        torch.searchsorted(i.sort()[0], i, right=True) + torch.searchsorted(x[0].sort()[0], x),
        F.pad(cube, (2, -1), "reflect"),
    ]


def _reductions(x, i):
    return [
        *x.max(1),
        *torch.var_mean(x, 0, correction=2),
        i.cumsum(1),
        *i.cummax(0),
        F.layer_norm(x, (6,), x[0]) + x.log_softmax(0),
        F.group_norm(x, 2, x[1], x[2]),
        torch.cdist(x, x * 2, p=3),
        torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(x.flip(0)), norm="ortho"),
        torch.fft.rfft(x, dim=0),
    ]


def _images(x, i):
    image = x.view(1, 1, 4, 6)
    return [
        *F.max_pool2d(image, 3, 2, 1, ceil_mode=True, return_indices=True),
        F.avg_pool2d(image, 3, 2, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(image, (3, 4)),
        F.interpolate(image, (5, 9)),
        F.interpolate(image, scale_factor=1.7, mode="bicubic"),
        F.conv_transpose2d(image, image[..., :3], stride=2, padding=1, output_padding=1),
        F.scaled_dot_product_attention(x.view(1, 4, 3, 2), *[x.view(1, 2, 6, 2)] * 2, **_GROUPED),
    ]


@pytest.mark.parametrize("family", [_arithmetic, _indexing, _reductions, _images])
def test_a_family_agrees_with_eager(family):
    check(family, torch.randn(4, 6), torch.randint(4, (4, 6)), backend="interpreter")


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fast_paths_of_pytorchs_own_transformer(norm_first):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, norm_first=norm_first)
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False, False, True], [False] * 3])
    bias = layer.eval().self_attn.in_proj_bias.normal_()

    def paths(x):
        weights = (layer.self_attn.in_proj_weight, bias, *layer.self_attn.out_proj.parameters())
        attended = torch._native_multi_head_attention(x, x, x, 8, 2, *weights, padding, mask_type=1)
        return layer(x, src_key_padding_mask=padding if norm_first else None), *attended

    check(paths, x, backend="interpreter")


@pytest.mark.slow
def test_the_core_ops_without_samples():
    def ops(x):
        columns = F.unfold(x[None, None], 2, padding=1)
        kept = torch.native_dropout(x, 0.5, False)
        numbers = x.numel() + x.stride(0) + x.size(1) + x[1].storage_offset() + x.is_contiguous()
        return F.fold(columns, x.shape, 2, padding=1), *kept, x.long().copy_(x[0] * 9), x + numbers

    compiled = strictly(ops, dynamic=True)
    for x in torch.randn(3, 4), torch.randn(6, 5):
        agree(compiled(x), ops(x))


def test_elu_with_a_negative_input_scale():
    def celu(x):
        return F.celu(x, -2.0), torch.ops.aten.elu(x, 0.5, 2.0, -1.5)

    check(celu, torch.linspace(-2, 2, 9), backend="interpreter")


def test_the_magnitude_of_a_complex_number_neither_overflows_nor_vanishes():
    def magnitude(pairs):
        return torch.view_as_complex(pairs).abs()

    pairs = torch.tensor([[3e30, -4e30], [3e-30, 4e-30], [0, 0], [torch.inf, 1], [-3, 4]])
    torch.testing.assert_close(strictly(magnitude)(pairs), magnitude(pairs), rtol=1e-6, atol=0)


def test_hypot_neither_overflows_nor_vanishes():
    a = torch.tensor([3e200, 3e-200, 0, torch.inf, torch.inf, torch.nan, -3], dtype=torch.float64)
    b = torch.tensor([4e200, 4e-200, 0, torch.inf, torch.nan, 1, 4], dtype=torch.float64)
    found = strictly(torch.hypot)(a, b)
    torch.testing.assert_close(found, torch.hypot(a, b), rtol=1e-14, atol=0, equal_nan=True)
