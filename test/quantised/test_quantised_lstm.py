"""DynamicQuantizeLSTM, against ONNX Runtime."""

import numpy as np

from support.graphs import MICROSOFT, Net
from support.quantised import scales, weights

STEPS, BATCH, INPUTS, HIDDEN = 5, 2, 12, 6


def lstm(net, x, direction, each, dtype, optional=("",) * 5, **attributes):
    count = 2 if direction == "bidirectional" else 1
    w, r = (weights(net, (count, size, 4 * HIDDEN), dtype) for size in (INPUTS, HIDDEN))
    parameters = []
    for _ in (w, r):
        # ONNX Runtime takes only one zero point for each matrix, and only 0 for signed ones.
        zero = np.full((count, *each), 0 if dtype == np.int8 else 125, dtype)
        parameters += [scales(net, (count, *each)), net.constant(zero)]
    attributes |= {"direction": direction, "hidden_size": HIDDEN, **MICROSOFT}
    return net.DynamicQuantizeLSTM(x, w, r, *optional, *parameters, outputs=3, **attributes)


def test_the_input_and_each_hidden_state_are_quantised_as_onnxruntime_does():
    """The tolerance of floats is far below a step, so any other range would show."""
    net = Net()
    x = net.input((STEPS, BATCH, INPUTS), ["steps", "batch", INPUTS])
    state = (2, BATCH, HIDDEN)
    optional = (2, 8 * HIDDEN), "", net.input(state), net.input(state), (2, 3 * HIDDEN)
    net.check(
        *lstm(net, x, "bidirectional", (4 * HIDDEN,), np.int8, optional),
        *lstm(net, x, "forward", (), np.uint8),
        *lstm(net, x, "reverse", (), np.int8, clip=1.5),
        backends=["interpreter"],
    )


def test_sequences_of_different_lengths():
    """Rows share one range, and ONNX Runtime has them at other times in a step than we do."""
    net = Net()
    x, lengths = net.input((STEPS, BATCH, INPUTS)), net.input(np.int32([2, 4]))
    optional = (2, 8 * HIDDEN), lengths, "", "", ""
    outputs = lstm(net, x, "bidirectional", (), np.int8, optional)
    net.check(*outputs, backends=["interpreter"], tolerance=1 / 255)
