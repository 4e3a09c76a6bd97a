"""Damaged copies of valid files, and what the readers make of them."""
