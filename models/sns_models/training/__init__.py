"""The trainer and the search, which serve every kind of model."""
