"""A new op, and its ONNX import: Snake, the periodic activation of audio models."""

from fusewright.plugin import Plugin, apply

plugin = Plugin()


@plugin.elementwise("audio.snake")
def snake(x, alpha):
    """x + sin(alpha * x)² / alpha. Fusion, the interpreter and the C all follow from this."""
    wave = apply("sin", alpha * x)
    return x + wave * wave / alpha


@plugin.converts("Snake", domain="com.example")
def import_snake(node):
    """The second input has one alpha for each channel."""
    x, alpha = node[0], node[1]
    return apply(snake, x, alpha.along(1, x.rank))
