// Solvers and residuals of homographies and fundamental matrices. Matches are rows of (x, y, x', y').
#include "common/common.cuh"

constexpr double LEAST_AREA = 1e-9;
enum Residual { TRANSFER, SAMPSON, FLAT, CIRCLE, TRANSFER_3D };

struct Vector { double x, y, z; };
struct Matrix { Vector a, b, c; };

__device__ inline Vector operator*(Vector v, double f) { return {v.x * f, v.y * f, v.z * f}; }
__device__ inline double dot(Vector u, Vector v) { return u.x * v.x + u.y * v.y + u.z * v.z; }
__device__ inline Vector cross(Vector u, Vector v) { return {u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x}; }
__device__ inline Vector operator*(Matrix m, Vector v) { return {dot(m.a, v), dot(m.b, v), dot(m.c, v)}; }
__device__ inline Matrix transposed(Matrix m) { return {{m.a.x, m.b.x, m.c.x}, {m.a.y, m.b.y, m.c.y}, {m.a.z, m.b.z, m.c.z}}; }
__device__ inline Matrix operator*(Matrix m, Matrix n) { return n = transposed(n), Matrix{n * m.a, n * m.b, n * m.c}; }
__device__ inline Matrix cofactors(Matrix m) { return {cross(m.b, m.c), cross(m.c, m.a), cross(m.a, m.b)}; }
__device__ inline Matrix scaled_rows(Matrix m, Vector f) { return {m.a * f.x, m.b * f.y, m.c * f.z}; }
__device__ inline Matrix load_matrix(const double* m) { return {{m[0], m[1], m[2]}, {m[3], m[4], m[5]}, {m[6], m[7], m[8]}}; }
__device__ inline Vector load_point(const double* points, i64 row, int side) { return {points[4 * row + side], points[4 * row + side + 1], 1}; }

__device__ inline void store_unit(double* out, Matrix m) {
  const double scale = 1 / sqrt(dot(m.a, m.a) + dot(m.b, m.b) + dot(m.c, m.c));
  const double entries[9] = {m.a.x, m.a.y, m.a.z, m.b.x, m.b.y, m.b.z, m.c.x, m.c.y, m.c.z};
  for (int i = 0; i < 9; i++) out[i] = entries[i] * scale;
}

__device__ inline u32 scramble(u32 word) {
  word = (word ^ word >> 15) * 0x2C1B3C6Du;
  word = (word ^ word >> 12) * 0x297A2D39u;
  return word ^ word >> 15;
}

template <class F> __device__ inline F squared_residual(int kind, const F* m, const F* p, int width) {
  if (kind == TRANSFER || kind == SAMPSON) {
    const F a = p[0] * m[0] + p[1] * m[1] + m[2], b = p[0] * m[3] + p[1] * m[4] + m[5], c = p[0] * m[6] + p[1] * m[7] + m[8];
    if (kind == TRANSFER) return ((a - p[2] * c) * (a - p[2] * c) + (b - p[3] * c) * (b - p[3] * c)) / (c * c);
    const F error = p[2] * a + p[3] * b + c, d = p[2] * m[0] + p[3] * m[3] + m[6], e = p[2] * m[1] + p[3] * m[4] + m[7];
    return error * error / (a * a + b * b + d * d + e * e);
  }
  if (kind == TRANSFER_3D) {
    F sum = 0;
    for (int i = 0; i < 3; i++) {
      const F error = p[0] * m[4 * i] + p[1] * m[4 * i + 1] + p[2] * m[4 * i + 2] + m[4 * i + 3] - p[3 + i];
      sum += error * error;
    }
    return sum;
  }
  const F error = kind == CIRCLE ? sqrt((p[0] - m[0]) * (p[0] - m[0]) + (p[1] - m[1]) * (p[1] - m[1])) - m[2]
                                 : p[0] * m[0] + p[1] * m[1] + (width == 2 ? -m[2] : p[2] * m[2] - m[3]);
  return error * error;
}

struct Basis { Matrix corners, inverse; Vector areas; double whole; bool sound; };

__device__ inline Basis find_basis(const double* points, const i64* rows, int side) {
  Basis b;
  b.corners = {load_point(points, rows[0], side), load_point(points, rows[1], side), load_point(points, rows[2], side)};
  b.inverse = cofactors(b.corners);
  b.areas = b.inverse * load_point(points, rows[3], side), b.whole = dot(b.inverse.a, b.corners.a);
  b.sound = fmin(fmin(fabs(b.areas.x), fabs(b.areas.y)), fmin(fabs(b.areas.z), fabs(b.whole))) > LEAST_AREA;
  return b;
}

__device__ inline void four_point(const double* points, const i64* rows, double* out) {
  const Basis p = find_basis(points, rows, 0), q = find_basis(points, rows, 2);
  const Vector growth = {q.areas.x / p.areas.x, q.areas.y / p.areas.y, q.areas.z / p.areas.z}, signs = growth * (p.whole * q.whole);
  if (p.sound && q.sound && signs.x > 0 && signs.y > 0 && signs.z > 0)
    store_unit(out, transposed(q.corners) * scaled_rows(p.inverse, growth));
}

__device__ inline void seven_point(const double* points, const i64* rows, double* out) {
  const Basis first = find_basis(points, rows, 0), second = find_basis(points, rows, 2);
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
