"""What IR ends as: the loop dialect printed as C or interpreted, and graphs written as ONNX."""
