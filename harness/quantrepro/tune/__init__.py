"""`tune`: from a float model, data and targets to a file that can be shipped."""
