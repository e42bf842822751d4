// 3-vectors and 3 x 3 matrices, in registers.
#include "common/common.cuh"

struct Vector { double x, y, z; };
struct Matrix { Vector a, b, c; };

__device__ inline Vector operator*(Vector v, double f) { return {v.x * f, v.y * f, v.z * f}; }
__device__ inline Vector operator+(Vector u, Vector v) { return {u.x + v.x, u.y + v.y, u.z + v.z}; }
__device__ inline Vector operator-(Vector u, Vector v) { return {u.x - v.x, u.y - v.y, u.z - v.z}; }
__device__ inline double dot(Vector u, Vector v) { return u.x * v.x + u.y * v.y + u.z * v.z; }
__device__ inline Vector cross(Vector u, Vector v) { return {u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x}; }
__device__ inline Vector operator*(Matrix m, Vector v) { return {dot(m.a, v), dot(m.b, v), dot(m.c, v)}; }
__device__ inline Matrix transposed(Matrix m) { return {{m.a.x, m.b.x, m.c.x}, {m.a.y, m.b.y, m.c.y}, {m.a.z, m.b.z, m.c.z}}; }
__device__ inline Matrix operator*(Matrix m, Matrix n) { return n = transposed(n), Matrix{n * m.a, n * m.b, n * m.c}; }
__device__ inline Matrix cofactors(Matrix m) { return {cross(m.b, m.c), cross(m.c, m.a), cross(m.a, m.b)}; }
__device__ inline Matrix scaled_rows(Matrix m, Vector f) { return {m.a * f.x, m.b * f.y, m.c * f.z}; }
__device__ inline Matrix load_matrix(const double* m) { return {{m[0], m[1], m[2]}, {m[3], m[4], m[5]}, {m[6], m[7], m[8]}}; }

__device__ inline void store_unit(double* out, Matrix m) {
  const double scale = 1 / sqrt(dot(m.a, m.a) + dot(m.b, m.b) + dot(m.c, m.c));
  const double entries[9] = {m.a.x, m.a.y, m.a.z, m.b.x, m.b.y, m.b.z, m.c.x, m.c.y, m.c.z};
  for (int i = 0; i < 9; i++) out[i] = entries[i] * scale;
}

__device__ inline Vector unit(Vector v) { return v * (1 / sqrt(dot(v, v))); }
__device__ inline double dot(Matrix m, Matrix n) { return dot(m.a, n.a) + dot(m.b, n.b) + dot(m.c, n.c); }
__device__ inline Matrix operator*(Matrix m, double f) { return {m.a * f, m.b * f, m.c * f}; }
__device__ inline double determinant(Matrix m) { return dot(m.a, cross(m.b, m.c)); }
__device__ inline Matrix inverse(Matrix m) { return transposed(cofactors(m)) * (1 / determinant(m)); }

// The first `size` rows and columns, continued by `diagonal` times the identity. So 3 x 3 code serves 2-D too.
__device__ inline Matrix leading(Matrix m, int size, double diagonal) {
  if (size < 3) m.a.z = m.b.z = 0, m.c = {0, 0, diagonal};
  if (size < 2) m.a.y = 0, m.b = {0, diagonal, 0};
  return m;
}

// Eigenvalues in descending order, and their vectors as rows.
struct Eigen { Vector values; Matrix vectors; };

// Jacobi's rotation that zeroes the entry pq. rp and rq are the entries of the third row.
__device__ inline void rotate(double& pp, double& qq, double& pq, double& rp, double& rq, Vector& p, Vector& q) {
  if (pq == 0) return;
  const double gap = qq - pp, t = 2 * pq / (gap + copysign(sqrt(gap * gap + 4 * pq * pq), gap));
  if (t * 0 != 0) return;  // pq's square underflowed
  const double c = rsqrt(1 + t * t), s = t * c, before = rp;
  const Vector first = p;
  pp -= t * pq, qq += t * pq, pq = 0;
  rp = c * before - s * rq, rq = s * before + c * rq;
  p = first * c - q * s, q = first * s + q * c;
}

__device__ inline void order(double& a, double& b, Vector& u, Vector& v) {
  if (a >= b) return;
  const double value = a;
  const Vector vector = u;
  a = b, b = value, u = v, v = vector;
}

// Of a symmetric matrix. Convergence is quadratic, so five sweeps reach full precision.
__device__ inline Eigen eigen(Matrix m) {
  Matrix v = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
#pragma unroll 1
  for (int sweep = 0; sweep < 5; sweep++) {
    rotate(m.a.x, m.b.y, m.a.y, m.a.z, m.b.z, v.a, v.b);
    rotate(m.a.x, m.c.z, m.a.z, m.a.y, m.b.z, v.a, v.c);
    rotate(m.b.y, m.c.z, m.b.z, m.a.y, m.a.z, v.b, v.c);
  }
  order(m.a.x, m.b.y, v.a, v.b), order(m.b.y, m.c.z, v.b, v.c), order(m.a.x, m.b.y, v.a, v.b);
  return {{m.a.x, m.b.y, m.c.z}, v};
}

__device__ inline Matrix nearest_rotation(Matrix m, int size) {
  if (size == 2) {
    const double c = m.a.x + m.b.y, s = m.b.x - m.a.y;
    const Vector along = c == 0 && s == 0 ? Vector{1, 0, 0} : unit({c, s, 0});
    return {{along.x, -along.y, 0}, {along.y, along.x, 0}, {0, 0, 1}};
  }
  const Matrix v = eigen(transposed(m) * m).vectors;
  const Vector first = unit(m * v.a), third = unit(cross(first, m * v.b));
  return transposed({first, cross(third, first), third}) * Matrix{v.a, v.b, cross(v.a, v.b)};
}
