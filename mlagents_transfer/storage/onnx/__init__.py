"""ONNX files: writing them, checking them against Unity's format, running them and reading them as a source."""
