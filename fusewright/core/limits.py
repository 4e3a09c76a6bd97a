"""How large a model may be. Each limit is far above real use; docs/using/limits.md lists them."""

from typing import NamedTuple

from fusewright.core.errors import UnsupportedError


class Limit(NamedTuple):
    most: int
    unit: str
    cure: str

    def require(self, found: int, what: object) -> None:
        if found > self.most:
            amount = f"{found:,}" if found < 1 << 64 else f"at least 2^{found.bit_length() - 1}"
            raise UnsupportedError(
                f"{what} has {amount} {self.unit}, and the limit is {self.most:,}. {self.cure}."
            )


_FIX_SIZES = "Simplify its arithmetic on sizes or, if the inputs give those, fix them with `shapes`"

# With those of subgraphs, and those of a function once for each call.
NODES = Limit(1_000_000, "nodes", "Split the model, or export what it repeats as a Loop")
# Protobuf itself reads no file whose subgraphs nest much deeper.
NESTING = Limit(30, "levels of subgraphs and functions", "Inline some of them")
# A Loop's body is imported again whenever a size of its state turns out to vary, and a
# SequenceMap's once for each item. Nesting multiplies those.
IMPORTS = Limit(512, "variants", "Use fewer nested loops, or shorter sequences")
# Parsers and printers recurse a few calls deep for each.
BRACKETS = Limit(128, "levels of brackets", "Check that each one is closed")
# NumPy's flat iterator takes no more.
RANK = Limit(32, "axes", "Merge some of them")
# 512 GiB. It holds for tensors that fusion never stores too, whose indices must not overflow.
TENSOR_BYTES = Limit(1 << 39, "bytes", "Check the sizes that it comes from")
# A few bytes of a file can state any size, and a constant is held dense.
SPARSE_BYTES = Limit(1 << 29, "bytes when dense", "Store it dense, as external data")
# Lists that the import unrolls: sequences, and operands that hold sizes, axes or bounds.
LIST = Limit(4096, "items", "Keep them in one tensor, and use a Loop")
# What one node is composed of, where it unrolls something that its attributes size.
OPS = Limit(16_384, "ops", "Check its attributes")
# A regular expression becomes an automaton, whose states can be exponentially many.
PATTERN = Limit(20_000, "states", "Use smaller counts of repetitions")
# One node can multiply the length of the expression for a symbolic size.
SIZE_LENGTH = Limit(100_000, "characters", _FIX_SIZES)
SIZE_TERMS = Limit(4096, "terms", _FIX_SIZES)
SIZE_DEPTH = Limit(100, "levels of calls", _FIX_SIZES)
# PyTorch stores the members of a .pt2 file as they are, but reads compressed ones too.
INFLATED_BYTES = Limit(1 << 28, "bytes beyond ten times its size", "Save it without compression")
# Lines of Python that a chat template runs for one prompt. A message takes some hundreds.
TEMPLATE_STEPS = Limit(3_000_000, "steps", "Mend it, or leave it out with --raw")
# What it adds to the messages, and what one of its products or powers makes.
TEMPLATE_TEXT = Limit(1_000_000, "characters", "Mend it, or leave it out with --raw")

# Nothing is refused for the limits on constant folding: what is not folded, the run computes.
# Evaluations of one op's body. NumPy takes about a second over this many.
FOLDED_WORK = 1 << 28
# Those for one step along its result's longest axis, which are in memory together.
FOLDED_AT_ONCE = 1 << 24
# What one pass may fold in all: so many bytes, and so many more for each byte of the weights.
FOLDED_BYTES = 1 << 25
FOLDED_PER_WEIGHT = 16
