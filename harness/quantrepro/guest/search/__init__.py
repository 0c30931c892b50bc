"""The jobs of the search for a recipe. They share a workspace, which outlasts each of them."""
