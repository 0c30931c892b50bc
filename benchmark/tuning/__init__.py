"""`tune` on trained models, beside its peers, with every figure from plain ORT on the saved file."""
