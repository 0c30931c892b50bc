"""What several tests share: small cases, models and scripts, and a browser."""
