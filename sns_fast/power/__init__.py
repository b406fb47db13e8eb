"""Household power: reading meters, resampling, thresholds, remixing and concurrency."""
