from . import coding as coding
from . import core as core
from . import data as data
from . import estimators as estimators
from . import geometry as geometry
from . import lab as lab
from . import memory as memory
from . import networks as networks
from . import plot as plot
from . import resonator as resonator
from . import theory as theory
from . import train as train
from . import vsa as vsa
from .core.errors import InputError as InputError
from .core.errors import InputWarning as InputWarning
from .core.status import Status as Status

_IMPORTED: float
