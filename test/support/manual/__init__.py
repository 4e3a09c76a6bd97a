"""Runs the commands and snippets of README.md and docs/. docs/contributing.md has the rules."""
