from . import coding as coding
from . import data as data
from . import estimators as estimators
from . import geometry as geometry
from . import lab as lab
from . import layers as layers
from . import memory as memory
from . import networks as networks
from . import plot as plot
from . import resonator as resonator
from . import theory as theory
from . import train as train
from . import vsa as vsa
from .core.driver import Trajectory as Trajectory
from .core.errors import InputError as InputError
from .core.errors import InputWarning as InputWarning
from .core.pytrees import pytree as pytree
from .core.pytrees import static as static
from .core.status import Status as Status
from .core.variants import with_settings as with_settings
from .resonator.answer import Answer as Answer
from .resonator.answer import factorize as factorize
from .resonator.costs import Route as Route

_IMPORTED: float
