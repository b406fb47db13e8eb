"""The scores of predictions, for the zoo and for any other framework."""
