"""Learn understandable controls from unlabelled pictures, and measure how well that worked."""

import lazy_loader

from wherewhat.version import __version__ as __version__

# The names in __init__.pyi load on first use, so that `wherewhat --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
