"""Reads and writes a run's files: the manifest, the weights and the ONNX model."""
