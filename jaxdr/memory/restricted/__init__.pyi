from .learning import learn as learn
from .machines import Estimate as Estimate
from .machines import Machine as Machine
from .machines import gibbs as gibbs
from .machines import log_partition as log_partition
from .machines import machine as machine
