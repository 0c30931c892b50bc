"""Cases as the host sees them: finding them, and their histories."""
