from .arrays import ArrayLike as ArrayLike
from .arrays import Scalar as Scalar
from .arrays import dot as dot
from .errors import InputError as InputError
from .pytrees import bounded as bounded
from .pytrees import pytree as pytree
from .pytrees import static as static
from .status import Status as Status
