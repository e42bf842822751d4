import numpy as np
import pytest
from scipy.cluster import hierarchy

from tests.cluster.test_kmeans import blobs, same_partition
from xpcv import cluster


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
def test_agglomerative_agrees_with_scipy(xp, linkage):
    points, truth = blobs(80)
    tree = hierarchy.linkage(points, linkage)
    found = xp.run(cluster.agglomerative, points, linkage=linkage)
    np.testing.assert_allclose(found.tree, tree)
    np.testing.assert_array_equal(found.labels, truth)
    for options, cut in [({"k": 9}, (9, "maxclust")), ({"threshold": 1.1}, (1.1, "distance"))]:
        labels = xp.run(cluster.agglomerative, points, linkage=linkage, **options).labels
        assert same_partition(labels, hierarchy.fcluster(tree, *cut))
