// Minimal solvers of homographies and fundamental matrices. Matches are rows of (x, y, x', y').
#include "fit/matrices.cuh"

__device__ inline Vector load_point(const double* points, i64 row, int side) { return {points[4 * row + side], points[4 * row + side + 1], 1}; }

struct Basis { Matrix corners, inverse; Vector areas; double whole; bool sound; };

__device__ inline Basis find_basis(const double* points, const i64* rows, int side, double min_area) {
  Basis b;
  b.corners = {load_point(points, rows[0], side), load_point(points, rows[1], side), load_point(points, rows[2], side)};
  b.inverse = cofactors(b.corners);
  b.areas = b.inverse * load_point(points, rows[3], side), b.whole = dot(b.inverse.a, b.corners.a);
  b.sound = fmin(fmin(fabs(b.areas.x), fabs(b.areas.y)), fmin(fabs(b.areas.z), fabs(b.whole))) > min_area;
  return b;
}

__device__ inline void four_point(const double* points, const i64* rows, double min_area, double* out) {
  const Basis p = find_basis(points, rows, 0, min_area), q = find_basis(points, rows, 2, min_area);
  const Vector growth = {q.areas.x / p.areas.x, q.areas.y / p.areas.y, q.areas.z / p.areas.z}, signs = growth * (p.whole * q.whole);
  if (p.sound && q.sound && signs.x > 0 && signs.y > 0 && signs.z > 0)
    store_unit(out, transposed(q.corners) * scaled_rows(p.inverse, growth));
}

__device__ inline void seven_point(const double* points, const i64* rows, double min_area, double* out) {
  const Basis first = find_basis(points, rows, 0, min_area), second = find_basis(points, rows, 2, min_area);
  if (!first.sound || !second.sound) return;
  const Matrix left = scaled_rows(second.inverse, {1 / second.areas.x, 1 / second.areas.y, 1 / second.areas.z});
  const Matrix right = scaled_rows(first.inverse, {1 / first.areas.x, 1 / first.areas.y, 1 / first.areas.z});
  Vector equations[3];
  double d[3], e[3];
  for (int i = 0; i < 3; i++) {
    const Vector q = left * load_point(points, rows[4 + i], 2), p = right * load_point(points, rows[4 + i], 0);
    const double last = q.z * p.y;
    equations[i] = {q.x * p.y - last, q.x * p.z - last, q.y * p.x - last}, d[i] = q.y * p.z - last, e[i] = q.z * p.x - last;
  }
  const Matrix minors = cofactors({equations[0], equations[1], equations[2]});
  const double scale = -1 / dot(minors.a, equations[0]);
  const Vector at = transposed(minors) * Vector{d[0], d[1], d[2]} * scale, slope = transposed(minors) * Vector{e[0], e[1], e[2]} * scale;
  const double f0 = -(at.x + at.y + at.z + 1), f1 = -(slope.x + slope.y + slope.z + 1);
  const double mixed = slope.z * f0 + at.z * f1, leading = 1 / (slope.y * slope.z * f1);
  const double b = (slope.x + at.y * slope.z * f1 + slope.y * mixed) * leading / 3, c = (at.x + slope.y * at.z * f0 + at.y * mixed) * leading;
  const double p = b * b - c / 3, q = b * (c / 2 - b * b) - at.y * at.z * f0 * leading / 2, excess = q * q - p * p * p;
  const double cube = copysign(cbrt(fabs(q) + sqrt(excess)), q), angle = acos(q / sqrt(p * p * p)) / 3;
  for (int root = 0; root < (excess > 0 ? 1 : 3); root++) {
    const double t = (excess > 0 ? cube + p / cube : 2 * sqrt(p) * cos(angle + root * 2.0943951023931957)) - b;
    const Matrix reduced = {{0, at.x + slope.x * t, at.y + slope.y * t}, {at.z + slope.z * t, 0, 1}, {t, f0 + f1 * t, 0}};
    const Matrix m = transposed(left) * reduced * right;
    const Vector epipole = cross(m * Vector{1, 0.7, 0}, m * Vector{0, 0.3, 1});
    int sides = 0;
    for (int i = 0; i < 7; i++) {
      const double side = dot(cross(epipole, load_point(points, rows[i], 2)), m * load_point(points, rows[i], 0));
      sides += (side > 0) - (side < 0);
    }
    if (sides == 7 || sides == -7) store_unit(out + 9 * root, m);
  }
}

__device__ inline void plane_and_two_points(const double* points, const i64* rows, const double* plane, double* out) {
  const Matrix m = load_matrix(plane), columns = transposed(m);
  const Vector first = cross(m * load_point(points, rows[0], 0), load_point(points, rows[0], 2));
  const Vector epipole = cross(first, cross(m * load_point(points, rows[1], 0), load_point(points, rows[1], 2)));
  store_unit(out, transposed({cross(epipole, columns.a), cross(epipole, columns.b), cross(epipole, columns.c)}));
}
