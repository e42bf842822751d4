#include "fit/matrices.cuh"

__device__ inline Vector load_vector(const double* v) { return {v[0], v[1], v[2]}; }
__device__ inline Matrix plus_outer(Matrix m, Vector v, double factor) {
  return {m.a + v * (v.x * factor), m.b + v * (v.y * factor), m.c + v * (v.z * factor)};
}

__global__ void intersect_rows(const double* __restrict__ seen, int views, i64 count, const double* __restrict__ rotations,
                               const double* __restrict__ sensors, const double* __restrict__ centers, int steps, double min_determinant, double* out) {
  const i64 row = thread_index();
  if (row >= count) return;
  const double n = views;
  Matrix normal = {{n, 0, 0}, {0, n, 0}, {0, 0, n}};
  Vector target = {0, 0, 0};
  for (int view = 0; view < views; view++) {
    const Vector local = load_vector(seen + 3 * (view * count + row)), center = load_vector(centers + 3 * view);
    const Vector ray = transposed(load_matrix(rotations + 9 * view)) * local;
    const double scale = -1 / dot(local, local);
    normal = plus_outer(normal, ray, scale), target = target + center + ray * (scale * dot(center, ray));
  }
  bool valid = determinant(normal) > min_determinant;
  Vector point = inverse(normal) * target;
  for (int step = 0; step < steps; step++) {
    normal = {}, target = {};
    for (int view = 0; view < views; view++) {
      const Matrix m = load_matrix(rotations + 9 * view);
      const Vector local = m * (point - load_vector(centers + 3 * view)), projected = local * (1 / local.z);
      const Vector error = load_vector(seen + 3 * (view * count + row)) - projected;
      for (int axis = 0; axis < 2; axis++) {
        const double a = sensors[4 * view + 2 * axis], b = sensors[4 * view + 2 * axis + 1];
        const Vector jacobian = ((m.a - m.c * projected.x) * a + (m.b - m.c * projected.y) * b) * (1 / local.z);
        normal = plus_outer(normal, jacobian, 1), target = target + jacobian * (a * error.x + b * error.y);
      }
    }
    if (const Vector change = inverse(normal) * target; dot(change, change) * 0 == 0) point = point + change;
  }
  for (int view = 0; view < views; view++) valid &= dot(load_vector(rotations + 9 * view + 6), point - load_vector(centers + 3 * view)) > 0;
  if (!valid) point = point * (double)not_a_number();
  out[3 * row] = point.x, out[3 * row + 1] = point.y, out[3 * row + 2] = point.z;
}
