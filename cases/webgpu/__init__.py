"""The WebGPU provider, in Python and in the `onnxruntime-web/webgpu` import."""
