"""The names of array types, and of gene names."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


Names = NDArray[Any]
Orthologs = Mapping[str, str] | pd.DataFrame | str | os.PathLike[str] | None
