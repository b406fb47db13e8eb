"""Tables, figures and HTML pages. This package knows nothing of what they show."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["html"])
