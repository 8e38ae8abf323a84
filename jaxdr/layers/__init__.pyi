from .hopfield import HopfieldAssociation as HopfieldAssociation
from .hopfield import HopfieldLookup as HopfieldLookup
from .hopfield import HopfieldPooling as HopfieldPooling
from .products import Product as Product
from .products import ProductSum as ProductSum
from .vectors import Embedding as Embedding
from .vectors import PowerEncoding as PowerEncoding
from .vectors import RoleBinding as RoleBinding
