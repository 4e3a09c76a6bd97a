"""The passes of the tile level: every decision on how a kernel meets the machine."""
