"""SignacX: a tree of two-way decisions, each made by an ensemble of small networks."""

from sclabel._classifiers.signacx.method import SignacX

__all__ = ["SignacX"]
