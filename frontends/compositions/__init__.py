"""Ops that several formats have, composed once from the graph dialect. None sees a file's node."""
