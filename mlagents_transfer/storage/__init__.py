"""What a run writes: the manifest, the parts and the ONNX file."""
