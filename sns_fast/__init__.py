"""Exact, fast synthetic mixtures of appliance currents. The public names are in `__init__.pyi`."""

from importlib.metadata import version

import lazy_loader

__version__ = version("sns-fast")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
