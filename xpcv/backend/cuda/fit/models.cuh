// The residuals and the least-squares steps of every kind of model. Points in 2-D get a z of 0.
#include "fit/cells.cuh"
#include "fit/matrices.cuh"

enum Kind { HOMOGRAPHY, FUNDAMENTAL, FLAT, CIRCLE, AFFINE };  // as in backend/models.py
enum Generality { TRANSLATION, RIGID, SIMILARITY, LINEAR };
constexpr int MAX_PARAMETERS = 16;

// The numbers of a `KernelModel`, which kernels take as two lists.
struct Estimator {
  int variant, size, parameters, sample_size;
  double min_area, min_variance, penalty, ridge;
  __device__ Estimator(Values<int, 4> s, Values<double, 4> t)
      : variant(s[0]), size(s[1]), parameters(s[2]), sample_size(s[3]), min_area(t[0]), min_variance(t[1]), penalty(t[2]), ridge(t[3]) {}
};

__device__ constexpr int sides_of(int kind) { return kind == FLAT || kind == CIRCLE ? 1 : 2; }
__device__ constexpr bool may_be_3d(int kind) { return kind == FLAT || kind == AFFINE; }

// A point, and its match if it has one.
template <class F> struct Row { F x, y, z, u, v, w; };

template <int KIND> __device__ inline Row<double> load_row(const double* __restrict__ points, i64 row, int dimensions) {
  const int size = may_be_3d(KIND) ? dimensions : 2;
  const double* p = points + row * (sides_of(KIND) * size);
  Row<double> r = {p[0], p[1], size == 3 ? p[2] : 0, 0, 0, 0};
  if (sides_of(KIND) == 2) r.u = p[size], r.v = p[size + 1], r.w = size == 3 ? p[5] : 0;
  return r;
}

// A model in registers. An affine one is 3 x 4, and a line or plane its first row.
template <int KIND, class F> struct Model {
  F m[12];

  __device__ Model(const double* row, int size) {
#pragma unroll
    for (int i = 0; i < 12; i++) {
      const int r = i / 4, c = i % 4;
      if (may_be_3d(KIND)) m[i] = r < (KIND == FLAT ? 1 : size) && (c < size || c == 3) ? (F)row[r * (size + 1) + min(c, size)] : 0;
      else m[i] = i < (KIND == CIRCLE ? 3 : 9) ? (F)row[i] : 0;
    }
  }

  __device__ F squared_residual(Row<F> p) const {
    if (KIND == CIRCLE) {
      const F error = sqrt((p.x - m[0]) * (p.x - m[0]) + (p.y - m[1]) * (p.y - m[1])) - m[2];
      return error * error;
    }
    if (may_be_3d(KIND)) {
      const F along = p.x * m[0] + p.y * m[1] + p.z * m[2];
      if (KIND == FLAT) return (along - m[3]) * (along - m[3]);
      const F a = along + m[3] - p.u, b = p.x * m[4] + p.y * m[5] + p.z * m[6] + m[7] - p.v;
      const F c = p.x * m[8] + p.y * m[9] + p.z * m[10] + m[11] - p.w;
      return a * a + b * b + c * c;
    }
    const F a = p.x * m[0] + p.y * m[1] + m[2], b = p.x * m[3] + p.y * m[4] + m[5], c = p.x * m[6] + p.y * m[7] + m[8];
    if (KIND == HOMOGRAPHY) return ((a - p.u * c) * (a - p.u * c) + (b - p.v * c) * (b - p.v * c)) / (c * c);
    const F error = p.u * a + p.v * b + c, d = p.u * m[0] + p.v * m[3] + m[6], e = p.u * m[1] + p.v * m[4] + m[7];
    return error * error / (a * a + b * b + d * d + e * e);
  }
};

// Every fit needs the weighted products of some terms: their lower triangle, row by row, and then a count.
__device__ constexpr int slot(int row, int column) { return row * (row + 1) / 2 + column; }
__device__ constexpr int terms_of(int kind) { return kind <= FUNDAMENTAL ? 10 : kind == AFFINE ? 7 : 4; }
__device__ constexpr int count_slot(int kind) { return slot(terms_of(kind), 0); }
// Rounded up to whole warps.
__device__ constexpr int sums_of(int kind) { return kind <= FUNDAMENTAL ? 64 : 32; }
constexpr int MAX_SUMS = 64;

// Terms outside the bit mask USED are zero.
template <int TERMS, u32 USED = ~0u> __device__ inline void add_products(double* sums, const double* terms, double weight) {
#pragma unroll
  for (int i = 0; i < TERMS; i++)
#pragma unroll
    for (int j = 0; j <= i; j++)
      if (USED >> i & USED >> j & 1) sums[slot(i, j)] += weight * terms[i] * terms[j];
}

// The terms of the closed forms. A circle's third coordinate is x² + y² (Kåsa).
template <int KIND> __device__ inline void add_moments(double* sums, Row<double> p, double weight) {
  const double terms[7] = {1, p.x, p.y, KIND == CIRCLE ? p.x * p.x + p.y * p.y : p.z, p.u, p.v, p.w};
  add_products<KIND == AFFINE ? 7 : 4>(sums, terms, weight);
}

// A row's part in refitting a model: its moments, or its Jacobian and residual.
template <int KIND> __device__ inline void add_row(double* sums, const Model<KIND, double>& model, Row<double> r, double weight) {
  sums[count_slot(KIND)]++;
  if constexpr (may_be_3d(KIND)) {
    add_moments<KIND>(sums, r, weight);
  } else if constexpr (KIND == CIRCLE) {
    const double x = r.x - model.m[0], y = r.y - model.m[1], length = sqrt(x * x + y * y), scale = length > 0 ? 1 / length : 0;
    const double terms[4] = {x * scale, y * scale, 1, length - model.m[2]};
    add_products<4>(sums, terms, weight);
  } else {
    const Matrix m = load_matrix(model.m);
    const Vector p = {r.x, r.y, 1}, q = {r.u, r.v, 1}, l = m * p;
    if constexpr (KIND == FUNDAMENTAL) {
      const Vector k = transposed(m) * q;
      const double scale = 1 / (l.x * l.x + l.y * l.y + k.x * k.x + k.y * k.y), error = dot(q, l), pull = error * scale;
      const double u = k.x * pull, v = k.y * pull, x = q.x - l.x * pull, y = q.y - l.y * pull;
      const double terms[10] = {x * p.x - q.x * u, x * p.y - q.x * v, x, y * p.x - q.y * u, y * p.y - q.y * v, y, p.x - u, p.y - v, 1, error};
      add_products<10>(sums, terms, weight * scale);
    } else {
      const Vector a = p * (1 / l.z);
      const double x = l.x * a.z, y = l.y * a.z;
      const double across[10] = {a.x, a.y, a.z, 0, 0, 0, -x * a.x, -x * a.y, -x * a.z, x - q.x};
      const double down[10] = {0, 0, 0, a.x, a.y, a.z, -y * a.x, -y * a.y, -y * a.z, y - q.y};
      add_products<10, ~0x38u>(sums, across, weight), add_products<10, ~0x7u>(sums, down, weight);
    }
  }
}

__device__ inline Vector mean_of(const double* sums, int first) {
  return Vector{sums[slot(first, 0)], sums[slot(first + 1, 0)], sums[slot(first + 2, 0)]} * (1 / sums[0]);
}

// Between the three terms from ROW and the three from COLUMN.
template <int ROW, int COLUMN> __device__ inline Matrix covariance(const double* sums) {
  const double scale = 1 / sums[0];
  double m[9];
#pragma unroll
  for (int entry = 0; entry < 9; entry++) {
    const int i = ROW + entry / 3, j = COLUMN + entry % 3;
    m[entry] = (sums[i > j ? slot(i, j) : slot(j, i)] - sums[slot(i, 0)] * sums[slot(j, 0)] * scale) * scale;
  }
  return load_matrix(m);
}

__device__ inline bool spans(Vector variances, int span, double floor) {
  return (span == 1 ? variances.x : span == 2 ? variances.y : variances.z) > floor * (variances.x + floor);
}

// Writes `size` coordinates and then `last`, if they are finite.
__device__ inline void store_row(double* out, Vector v, double last, int size) {
  if ((v.x + v.y + v.z + last) * 0 == 0) out[0] = v.x, out[1] = v.y, out[2] = v.z, out[size] = last;
}

// From moments about `origin`. A degenerate fit leaves `out` as it is.
template <int KIND> __device__ inline void solve_closed_form(const double* sums, Row<double> origin, const Estimator& e, double* out) {
  const int size = e.size;
  const Matrix scatter = covariance<1, 1>(sums);
  const Vector offset = mean_of(sums, 1), mean = offset + Vector{origin.x, origin.y, origin.z};
  if constexpr (KIND == FLAT) {
    const Eigen axes = eigen(leading(scatter, size - e.variant, 0));
    if (!spans(axes.values, size - 1, e.min_variance)) return;
    Vector normal = size == 2 ? Vector{-axes.vectors.a.y, axes.vectors.a.x, 0} : axes.vectors.c;
    if (e.variant) {
      const Vector slopes = inverse(leading(scatter, size - 1, 1)) * (size == 2 ? scatter.b : scatter.c);
      normal = size == 2 ? Vector{-slopes.x, 1, 0} : Vector{-slopes.x, -slopes.y, 1};
    }
    store_row(out, normal, dot(normal, mean), size);
  } else if constexpr (KIND == CIRCLE) {
    const Matrix planar = leading(scatter, 2, 1);
    const double spread = scatter.a.x + scatter.b.y;
    const Vector center = inverse(planar) * scatter.c * 0.5, apart = offset - center;
    if (determinant(planar) > e.min_variance * spread * spread)
      store_row(out, {center.x + origin.x, center.y + origin.y, 0}, sqrt(spread + apart.x * apart.x + apart.y * apart.y), 2);
  } else {
    Matrix linear = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    if (e.variant != TRANSLATION) {
      const int span = e.variant == LINEAR ? size : size - 1;
      if (!spans(eigen(scatter).values, span, e.min_variance) || !spans(eigen(covariance<4, 4>(sums)).values, span, e.min_variance)) return;
      const Matrix mixed = covariance<4, 1>(sums);
      linear = e.variant == LINEAR ? mixed * inverse(leading(scatter, size, 1)) : nearest_rotation(mixed, size);
      if (e.variant == SIMILARITY) linear = linear * (dot(linear, mixed) / (scatter.a.x + scatter.b.y + scatter.c.z));
    }
    const Vector shift = mean_of(sums, 4) + Vector{origin.u, origin.v, origin.w} - linear * mean;
    if (!(fabs(determinant(leading(linear, size, 1))) > 0)) return;
    store_row(out, linear.a, shift.x, size), store_row(out + size + 1, linear.b, shift.y, size);
    if (size == 3) store_row(out + 8, linear.c, shift.z, size);
    store_row(out + size * (size + 1), {0, 0, 0}, 1, size);
  }
}

// The Gauss-Newton step of a homography or fundamental matrix, by Gauss-Jordan with a lane for each row.
template <int KIND> __device__ inline void take_projective_step(const double* sums, const Estimator& e, double* model) {
  const int lane = threadIdx.x % 32, i = min(lane, 8);
  double trace = 1e-30, gradient[9], row[10], own_gradient = 0, trial[9];
  store_unit(gradient, cofactors(load_matrix(model)));  // of the determinant
#pragma unroll
  for (int j = 0; j < 9; j++) trace += sums[slot(j, j)], own_gradient = j == i ? gradient[j] : own_gradient;
#pragma unroll
  for (int j = 0; j < 9; j++) {
    const double constraints = model[i] * model[j] + (KIND == FUNDAMENTAL ? own_gradient * gradient[j] : 0);
    row[j] = sums[slot(max(i, j), min(i, j))] + trace * (e.penalty * constraints + (i == j ? e.ridge : 0));
  }
  row[9] = sums[slot(9, i)];
#pragma unroll
  for (int pivot = 0; pivot < 9; pivot++) {
    const double scale = 1 / __shfl_sync(ALL_LANES, row[pivot], pivot);
#pragma unroll
    for (int j = pivot + 1; j < 10; j++) {
      const double scaled = __shfl_sync(ALL_LANES, row[j], pivot) * scale;
      row[j] = i == pivot ? scaled : row[j] - row[pivot] * scaled;
    }
  }
#pragma unroll
  for (int j = 0; j < 9; j++) trial[j] = model[j] - __shfl_sync(ALL_LANES, row[9], j);
  Matrix m = load_matrix(trial);
  for (int pass = 0; KIND == FUNDAMENTAL && pass < 3; pass++) {  // Newton's method, back to rank two
    const Matrix minors = cofactors(m), move = minors * (dot(minors.a, m.a) / dot(minors, minors));
    m = {m.a - move.a, m.b - move.b, m.c - move.c};
  }
  __syncwarp();
  if (lane == 0 && dot(m, m) * 0 == 0) store_unit(model, m);
}

// One warp refits a model from the sums of `add_row`. A refit that fails changes nothing.
template <int KIND> __device__ inline void refit_from_sums(const double* sums, const Estimator& e, double* model) {
  if (sums[count_slot(KIND)] < e.sample_size) return;
  if constexpr (KIND <= FUNDAMENTAL) {
    take_projective_step<KIND>(sums, e, model);
  } else if (threadIdx.x == 0) {
    if constexpr (KIND == CIRCLE) {
      const Matrix normal = {{sums[0], sums[1], sums[3]}, {sums[1], sums[2], sums[4]}, {sums[3], sums[4], sums[5]}};
      const Vector moved = Vector{model[0], model[1], model[2]} + inverse(normal) * Vector{sums[6], sums[7], sums[8]};
      store_row(model, moved, moved.z, 2);
    } else {
      solve_closed_form<KIND>(sums, {}, e, model);
    }
  }
}
