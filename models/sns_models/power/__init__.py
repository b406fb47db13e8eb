"""Models that tell from a house's aggregate power what each appliance takes."""
