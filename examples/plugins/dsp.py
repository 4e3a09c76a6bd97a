"""A new dialect: filters along the rows of a matrix, each lowered in its own way."""

from fusewright import plugin as fw

plugin = fw.Plugin()


class Filter(fw.SequentialOp):
    input = fw.operand_def(fw.TensorType)
    decay = fw.prop_def(fw.FloatAttr)

    def infer(self):
        kind = fw.tensor_type(self.input)
        fw.require(len(kind.shape) == 2, f"expected a matrix, found {kind.spell()}")
        fw.require(0 <= self.decay.data < 1, f"expected a decay in [0, 1), found {self.decay.data}")
        return kind


@plugin.add_op
class LowPass(Filter):
    """y[t] = decay * y[t - 1] + (1 - decay) * x[t], from y[-1] = 0."""

    name = "dsp.low_pass"


@plugin.add_op
class HighPass(Filter):
    """What the low pass leaves out."""

    name = "dsp.high_pass"


@plugin.converts("HighPass", domain="com.example")
def import_high_pass(node):
    return fw.apply(HighPass, node[0], decay=node.attr("decay", 0.9))


@fw.rule(fw.match(HighPass, "x").named("op"))
def subtract(x, op):
    """high_pass(x) -> x - low_pass(x), whose subtraction fuses with what follows."""
    return x - fw.apply(LowPass, x, decay=op.decay.data)


@plugin.add_pass(before="convert-graph-to-fusion")
class LowerDsp(fw.RulePass):
    """Leaves `dsp.low_pass` as the dialect's only op."""

    name = "lower-dsp"
    rules = (subtract,)


@plugin.lowers(LowPass)
def write_low_pass(op, loops):
    """Each step needs the one before it, so no indexed expression states this op."""
    (rows, steps), decay = fw.tensor_type(op.input).shape, op.decay.data
    with loops.parallel(rows) as row, loops.serial(steps) as t:
        x = fw.element_of(op.input, (row, t))
        last = fw.element_of(op.result, (row, t - 1), guard=[t - 1])
        loops.store(fw.element_of(op.result, (row, t)), decay * last + (1 - decay) * x)
