from . import associators as associators
from . import bundles as bundles
from . import coding as coding
from . import hopfield as hopfield
from . import regions as regions
from .chance import chance_similarity as chance_similarity
from .tails import probability_below as probability_below
