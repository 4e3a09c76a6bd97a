"""`torch.compile(model, backend="fusewright")`. PyTorch finds `backend.compile_graph` by itself."""
