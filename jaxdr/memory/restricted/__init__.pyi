from .learning import learn as learn
from .machines import Machine as Machine
from .machines import gibbs as gibbs
from .machines import machine as machine
from .partition import Estimate as Estimate
from .partition import log_partition as log_partition
