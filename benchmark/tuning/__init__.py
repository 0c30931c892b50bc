"""`tune` on trained models, beside its peers, with each figure from plain ORT on the saved file."""
