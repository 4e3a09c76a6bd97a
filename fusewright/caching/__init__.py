"""Finding a compiled model again. `core/cache.py` is the folder that holds the entries."""
