"""The tools that watch passes, and find what a wrong one did."""
