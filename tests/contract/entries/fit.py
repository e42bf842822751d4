from tests.contract.registry import entry, exempt
from tests.scenes import matches, noisy_line
from xpcv.geometry import Homography, Line

exempt("a result", "fit.Fit")
exempt("a protocol", "fit.Model")
exempt("takes numbers", "fit.ransac_iterations")
entry("fit.least_squares", lambda f, points: f(Line, points), lambda: (noisy_line(),), images=False)
entry("fit.robust", lambda f, points: f(Line, points), lambda: (noisy_line(),), images=False)
entry(
    "fit.ransac", lambda f, *data: f(Homography, *data), lambda: matches(outliers=30), images=False, syncs=6
)
entry("fit.ransac_many", lambda f, points: f(Line, points, count=1), lambda: (noisy_line(),), images=False)
