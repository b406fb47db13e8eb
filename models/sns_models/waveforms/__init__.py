"""Models that tell from a window of current which appliances are on."""
