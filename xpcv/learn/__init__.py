"""Classifiers, subspaces and visual words. They follow scikit-learn's protocol, and save without pickle."""

from xpcv.learn.faces import Eigenfaces, Fisherfaces
from xpcv.learn.margins import SVM
from xpcv.learn.subspaces import LDA, PCA
from xpcv.learn.validation import cross_validate
from xpcv.learn.voting import KNN
from xpcv.learn.words import BagOfWords

__all__ = ["KNN", "LDA", "PCA", "SVM", "BagOfWords", "Eigenfaces", "Fisherfaces", "cross_validate"]
