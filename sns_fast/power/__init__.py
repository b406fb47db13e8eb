"""Household power: readers, resampling, thresholds and concurrency."""
