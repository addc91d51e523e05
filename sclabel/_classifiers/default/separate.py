"""Labelling each cell on its own."""

import functools

import numpy as np
from scipy.sparse import csr_array

from sclabel._classifiers.default.discriminant import Discriminant, gaps
from sclabel._classifiers.default.novelty import Signatures
from sclabel._classifiers.default.trust import Judgement, judge, trust_alone
from sclabel._core.cells import Cells


def label_separately(discriminant: Discriminant, query: Cells) -> Judgement:
    """Label each cell by the reference alone."""
    label = functools.partial(_label, discriminant, Signatures.of(discriminant))
    return query.select(discriminant.markers).stack(label)


def _label(discriminant: Discriminant, signatures: Signatures, block: csr_array) -> Judgement:
    scores = discriminant.scores(block)
    novelty = signatures.lone_novelty(block, scores.argmax(axis=1))
    detected = np.diff(block.indptr)
    trust = trust_alone(scores, gaps(discriminant.expected_scores()), detected, discriminant.sizes)
    return judge(scores, trust, novelty, detected == 0)
