from .loop import Checkpoint as Checkpoint
from .loop import Fit as Fit
from .loop import Optimizer as Optimizer
from .loop import adam as adam
from .loop import annealed_adam as annealed_adam
from .loop import fit as fit
from .loop import sgd as sgd
from .loop import stretches as stretches
