"""Restricted Boltzmann machines: visible units connect only to hidden ones, and the reverse.

`boltzmann.sample`, `complete` and `log_likelihood` take them too.

References:
    Smolensky (1986); Hinton (2002), Training products of experts by minimizing contrastive
    divergence.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
