from .graphs import GraphEncoder as GraphEncoder
from .models import HDClassifier as HDClassifier
from .models import HDRegressor as HDRegressor
from .series import SeriesEncoder as SeriesEncoder
from .tables import TableEncoder as TableEncoder
from .texts import TextEncoder as TextEncoder
