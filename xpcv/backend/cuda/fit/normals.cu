#include "common/common.cuh"

struct Symmetric { double xx, yy, zz, xy, xz, yz; };

__device__ inline Symmetric squared(Symmetric m) {
  return {m.xx * m.xx + m.xy * m.xy + m.xz * m.xz, m.xy * m.xy + m.yy * m.yy + m.yz * m.yz, m.xz * m.xz + m.yz * m.yz + m.zz * m.zz,
          m.xx * m.xy + m.xy * m.yy + m.xz * m.yz, m.xx * m.xz + m.xy * m.yz + m.xz * m.zz, m.xy * m.xz + m.yy * m.yz + m.yz * m.zz};
}

// From `count` points, whose coordinates are at(point, axis). Sums are taken about the first, so that little cancels.
template <class At> __device__ inline void store_normal(At at, int count, double* out) {
  const double x0 = at(0, 0), y0 = at(0, 1), z0 = at(0, 2);
  double x = 0, y = 0, z = 0;
  Symmetric s = {};
  for (int point = 1; point < count; point++) {
    const double u = at(point, 0) - x0, v = at(point, 1) - y0, w = at(point, 2) - z0;
    x += u, y += v, z += w;
    s = {s.xx + u * u, s.yy + v * v, s.zz + w * w, s.xy + u * v, s.xz + u * w, s.yz + v * w};
  }
  const double fraction = 1.0 / count;
  s = {s.xx - x * x * fraction, s.yy - y * y * fraction, s.zz - z * z * fraction, s.xy - x * y * fraction, s.xz - x * z * fraction, s.yz - y * z * fraction};
  const double scale = 1 / (s.xx + s.yy + s.zz + 1e-200), lift = 1e-9;
  s = {s.xx * scale + lift, s.yy * scale + lift, s.zz * scale + lift, s.xy * scale, s.xz * scale, s.yz * scale};

  const Symmetric adjugate = {s.yy * s.zz - s.yz * s.yz, s.xx * s.zz - s.xz * s.xz, s.xx * s.yy - s.xy * s.xy,
                              s.xz * s.yz - s.xy * s.zz, s.xy * s.yz - s.yy * s.xz, s.xy * s.xz - s.xx * s.yz};
  const Symmetric m = squared(squared(squared(adjugate)));
  if (m.zz > fmax(m.xx, m.yy)) x = m.xz, y = m.yz, z = m.zz;
  else if (m.yy > m.xx) x = m.xy, y = m.yy, z = m.yz;
  else x = m.xx, y = m.xy, z = m.xz;
  const double unit = 1 / sqrt(x * x + y * y + z * z);
  out[0] = x *= unit, out[1] = y *= unit, out[2] = z *= unit;
  out[3] = s.xx * x * x + s.yy * y * y + s.zz * z * z + 2 * (s.xy * x * y + s.xz * x * z + s.yz * y * z) - lift;
}

__global__ void patch_normals(const double* __restrict__ points, const int* __restrict__ rows, i64 total, int count, double* out) {
  const i64 query = thread_index();
  if (query >= total) return;
  store_normal([=](int point, int axis) { return points[3 * (i64)rows[query * count + point] + axis]; }, count, out + 4 * query);
}

// A thread for each slot of the tree. The first threads also take a leaf each.
template <class T>
__global__ void leaf_normals(const T* __restrict__ leaves, const int* __restrict__ rows, i64 total, int count, double* out, int* owners) {
  const i64 own = thread_index(), full = total / count;
  if (own < total) owners[rows[own]] = (int)(own / count < full ? own / count : full - 1);
  if (own < full) store_normal([=](int point, int axis) { return leaves[(3 * own + axis) * count + point]; }, count, out + 4 * own);
}
