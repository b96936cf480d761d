"""A fitted model as one ONNX file: the same steps as `predict`, in operations that can be traced."""
