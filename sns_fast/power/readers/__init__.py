"""One reader for each kind of source of household power."""
