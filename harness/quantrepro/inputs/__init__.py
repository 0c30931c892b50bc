"""The models, data and options that users bring, checked before any stack sees them."""
