"""Distributed representations in JAX."""

import time

import lazy_loader

_IMPORTED = time.time()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
