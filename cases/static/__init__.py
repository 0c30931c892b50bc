"""The static quantizer: the operators, the graphs and the options that it mishandles."""
