"""A short text that tells one clustering from another."""

import hashlib
import json

import numpy as np
import pandas as pd
from anndata import AnnData

from sclabel._labels.columns import obs_groups


def clustering_fingerprint(adata: AnnData, groupby: str) -> str:
    """Return a checksum of which cell is in which cluster, whatever the order of the cells or the clusters.

    It starts with a letter, so that a spreadsheet does not take it for a number.
    """
    clusters = obs_groups(adata, groupby, "groupby")
    sums = np.zeros(len(clusters.names) + 1, dtype=np.uint64)  # The last is for cells in no cluster.
    np.add.at(sums, clusters.codes, pd.util.hash_array(adata.obs_names.to_numpy(dtype=object), categorize=False))
    members = sorted(zip(clusters.names, sums[:-1].tolist(), strict=True))
    return "c" + hashlib.blake2b(json.dumps(members).encode(), digest_size=5).hexdigest()
