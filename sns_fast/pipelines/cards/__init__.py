"""Data cards. A card is the description to publish together with a store."""
