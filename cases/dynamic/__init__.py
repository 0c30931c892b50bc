"""The dynamic quantizer: the graphs and the types that it mishandles."""
