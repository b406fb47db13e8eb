"""Export a run as one ONNX file, which runs without sns-fast and without torch."""
