"""Print the worst error of the vector functions over all 2^32 floats."""

import argparse

from support import accuracy

parser = argparse.ArgumentParser(prog="python -m support.accuracy", description=__doc__)
parser.add_argument("--functions", nargs="+", choices=accuracy.FUNCTIONS)
parser.add_argument("--target", default="native")
args = parser.parse_args()

library = accuracy.reference()
print("function  worst error in ulps, where the result is normal / below 2^-126")
for name in args.functions or accuracy.FUNCTIONS:
    worsts = accuracy.measure(library, name, accuracy.compiled(name, args.target))
    print(f"{name:<9}", " / ".join(f"{w.error:.3f} at {w.at:.9g}" for w in worsts), flush=True)
