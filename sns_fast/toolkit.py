"""What models and tasks are built from, beside the library's own names. See `toolkit.pyi`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("sns_fast", __file__)
