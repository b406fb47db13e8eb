"""Normalisation, the signature library, and its splits."""
