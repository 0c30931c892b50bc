"""The OpenVINO provider, on the CPU."""
