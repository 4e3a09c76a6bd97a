"""Generating tokens and text with a decoder."""
