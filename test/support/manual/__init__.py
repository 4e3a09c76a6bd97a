"""Runs the blocks of README.md and docs/. docs/internals/contributing.md has the rules."""
