"""onnxruntime-web: its WebAssembly, and the WebGPU kernels of its default import."""
