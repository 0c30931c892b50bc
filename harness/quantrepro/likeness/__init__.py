"""Which known bugs are like a model and its recipe, told without running anything on ORT."""
