"""Show the cache of compiled models, or clear it.

FUSEWRIGHT_CACHE moves it, and FUSEWRIGHT_CACHE_SIZE bounds it, in megabytes; 0 turns it off.
"""

from __future__ import annotations

import argparse

from fusewright.core import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), help="default: show")
    parser.add_argument("--clear", action="store_true", help="the same as the action clear")


def run(args: argparse.Namespace) -> int:
    entries = cache.entries()
    models = sum(entry.path.suffix == cache.MODEL_SUFFIX for entry in entries)
    size = f"{sum(entry.size for entry in entries) / cache.MEGABYTE:.1f} MB"
    if args.clear or args.action == "clear":
        cache.clear()
        print(f"removed {models} model{'s' * (models != 1)} ({size}) from {cache.folder()}")
        return 0
    print(f"folder  {cache.folder()}")
    print(f"models  {models}")
    print(f"size    {size} of {cache.limit() / cache.MEGABYTE:g} MB")
    if obstacle := cache.obstacle():
        print(f"The cache is not used: {obstacle}.")
    return 0
