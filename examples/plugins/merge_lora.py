"""A fusion pattern: three matrix products of a LoRA layer become one."""

from fusewright.plugin import Constant, Plugin, Refusal, RulePass, match, rule

plugin = Plugin()

base = match("matmul", "x", Constant("w"))
adapter = match("matmul", match("matmul", "x", Constant("down")), Constant("up"))


@rule(match("add", base.used_once(), adapter.used_once()))
def merge(x, w, down, up):
    """x @ w + x @ down @ up -> x @ (w + down @ up). It changes rounding."""
    if w.shape != (down.shape[0], up.shape[-1]):
        return Refusal("the adapter has another shape than the weights")
    if w.dtype.itemsize < 4:
        return Refusal(f"a small update would be lost in {w.dtype}")
    return x @ (w + down @ up)


# The weights are plain constants by then, and a later pass folds their sum.
@plugin.add_pass(after="merge-duplicates")
class MergeLora(RulePass):
    """Folds a low-rank adapter into the weights beside it."""

    name = "merge-lora"
    rules = (merge,)
