"""Every registered method, behind one way of calling it. A method joins these tests by being registered."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import synthetic
from sklearn.linear_model import RidgeClassifier

import sclabel as sl
from sclabel._classifiers.registry import CLASSIFIERS
from sclabel._scorers.registry import SCORERS


@dataclass(frozen=True)
class Method:
    function: str
    name: str
    groupby: str | None = None

    def __str__(self):
        return "-".join(filter(None, [self.function, self.name, self.groupby]))

    @property
    def has_reference(self):
        return self.function != "annotate"

    def run(self, query, reference=None, markers=None, **options):
        """Label `query` under the key "result", and return its columns of obs."""
        options = {"groupby": self.groupby, "key_added": "result"} | options
        if self.has_reference:
            method = RidgeClassifier() if self.name == "sklearn" else self.name
            reference = synthetic.counts(seed=1) if reference is None else reference
            getattr(sl.tl, self.function)(query, reference, "cell_type", method=method, **options)
        else:
            sl.tl.annotate(query, markers or synthetic.MARKERS, method=self.name, **options)
        return query.obs.filter(like="result")

    @functools.cache  # noqa: B019  The methods live as long as the tests.
    def clean(self):
        query = synthetic.counts()
        self.run(query)
        return query

    def assert_same_labels(self, query):
        for column in ("result", "result_best", "result_status"):
            assert list(query.obs[column]) == list(self.clean().obs[column])

    def assert_same_result(self, query):
        self.assert_same_labels(query)
        scores, expected = sl.get.scores(query, "result"), sl.get.scores(self.clean(), "result")
        pd.testing.assert_index_equal(scores.columns, expected.columns)
        np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-5)
        for column in ("result_confidence", "result_novelty"):
            np.testing.assert_allclose(query.obs[column], self.clean().obs[column], rtol=1e-4, atol=1e-5)


TRANSFERS = [Method("transfer", name) for name in [*CLASSIFIERS, "sklearn"]]
TRANSFERS += [Method("weighted_bootstrap", "logistic"), Method("transfer", "default", "cluster")]
ANNOTATIONS = [Method("annotate", name, "cluster") for name in SCORERS]
ANNOTATIONS += [Method("annotate", name) for name, scorer in SCORERS.items() if scorer.max_rows is None]


@pytest.fixture(params=TRANSFERS + ANNOTATIONS, ids=str)
def method(request):
    return request.param


@pytest.fixture(params=TRANSFERS, ids=str)
def transfer(request):
    return request.param


@pytest.fixture(params=ANNOTATIONS, ids=str)
def annotation(request):
    return request.param


@pytest.fixture
def query():
    return synthetic.counts()


@pytest.fixture
def reference():
    return synthetic.counts(seed=1)
