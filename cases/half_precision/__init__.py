"""Converting a model to float16, and quantizing or running one that is."""
