"""The inner loops: arrays and scalars in, arrays out. Their callers check the arguments."""
