"""mlagents-transfer compare: reads the TensorBoard files of any runs, and writes one HTML page."""
