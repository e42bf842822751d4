"""Classifiers, subspaces and visual words. They follow scikit-learn's protocol, and save without pickle."""

from xpcv.learn._bag_of_words import BagOfWords
from xpcv.learn._cross_validate import cross_validate
from xpcv.learn._eigenfaces import Eigenfaces, Fisherfaces
from xpcv.learn._knn import KNN
from xpcv.learn._lda import LDA
from xpcv.learn._pca import PCA
from xpcv.learn._svm import SVM

__all__ = ["KNN", "LDA", "PCA", "SVM", "BagOfWords", "Eigenfaces", "Fisherfaces", "cross_validate"]
