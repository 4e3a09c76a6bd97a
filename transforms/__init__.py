"""Passes that stay at one level, in a folder for each, and what several levels share."""
