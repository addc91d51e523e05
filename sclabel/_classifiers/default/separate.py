"""Labelling each cell on its own."""

import functools

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant
from sclabel._classifiers.default.novelty import missing_share
from sclabel._classifiers.default.rows import TINY, squared
from sclabel._classifiers.default.trust import Judgement, judge, margin
from sclabel._core.cells import Cells


def label_separately(discriminant: Discriminant, query: Cells) -> Judgement:
    """Label each cell by the reference alone."""
    return query.select(discriminant.markers).stack(functools.partial(_label, discriminant), max_rows=2000)


def _label(discriminant: Discriminant, block: csr_array) -> Judgement:
    block.data /= np.repeat(np.sqrt(squared(block).sum(axis=1) + TINY), np.diff(block.indptr))
    scores = discriminant.scores(block)
    novelty = missing_share(block.toarray(), scores.argmax(axis=1), discriminant.centres) / 0.9
    return judge(scores, 1.2 * np.arcsinh(margin(scores) / 3), novelty, np.diff(block.indptr) == 0)
