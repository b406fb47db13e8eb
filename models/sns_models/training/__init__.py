"""Training and the search for good settings, which serve every kind of model."""
