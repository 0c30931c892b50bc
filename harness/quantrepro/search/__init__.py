"""The search for a recipe that meets targets. `tune` runs it in full, and triage briefly."""
