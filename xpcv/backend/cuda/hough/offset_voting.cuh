// Looking for the edge points that support an outline.
#include "common/common.cuh"

struct Support { double x, y, cosine; };

struct Edges {
  const double *xy, *normals;
  const int* rows;
  int height, width;
  double min_cosine;

  // `supporting_edges`, for one point and its normal.
  __device__ Support nearest(double x, double y, double normal_x, double normal_y, double tolerance) const {
    const bool steep = fabs(normal_y) > fabs(normal_x) + 1e-9;
    const double t = steep ? y : x, v = steep ? x : y, slope = steep ? normal_x / normal_y : normal_y / normal_x;
    const int half = (int)(tolerance + 1);
    double closest = tolerance * tolerance;
    i64 best = -1;
    for (int slot = 0; slot < 4 * half + 2; slot++) {
      const double step = floor(t + 0.5) + (slot / 2 - half), side = floor(v + (step - t) * slope) + slot % 2;
      const double column = steep ? side : step, line = steep ? step : side;
      if (!(column >= 0 && column < width && line >= 0 && line < height)) continue;
      const i64 row = rows[(int)line * width + (int)column];
      if (row < 0) continue;
      const double dx = xy[2 * row] - x, dy = xy[2 * row + 1] - y;
      if (dx * dx + dy * dy < closest) closest = dx * dx + dy * dy, best = row;
    }
    if (best < 0) return {0, 0, 0};
    const double cosine = normals[2 * best] * normal_x + normals[2 * best + 1] * normal_y;
    return {xy[2 * best], xy[2 * best + 1], fabs(cosine) > min_cosine ? cosine : 0};
  }
};
