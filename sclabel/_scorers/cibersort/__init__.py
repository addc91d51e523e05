"""CIBERSORT's deconvolution (Newman et al. 2015): a row as a mixture of the sets' profiles, by nu-SVR."""

from sclabel._scorers.cibersort.method import Cibersort

__all__ = ["Cibersort"]
