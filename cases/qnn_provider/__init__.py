"""The QNN provider, for Qualcomm's NPU."""
