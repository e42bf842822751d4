"""Classifiers and subspaces. They follow scikit-learn's protocol, and save and load without pickle."""

from xpcv.learn.margins import SVM
from xpcv.learn.subspaces import LDA, PCA

__all__ = ["LDA", "PCA", "SVM"]
