#include "common/tiles.cuh"

constexpr int CONSTANT = 4;

template <class T> struct Work { typedef float type; };
template <> struct Work<double> { typedef double type; };

// A position along one axis, as a whole pixel and a fraction.
template <class F> struct Place { int whole; F part; };

template <int ORDER, class F> __device__ inline F weight_of(F part, int tap) {
  if (ORDER == 0) return 1;
  if (ORDER == 1) return tap ? part : 1 - part;
  const F t = tap >= 2 ? 1 - part : part;
  return tap == 0 || tap == 3 ? ((t * (F)-0.5 + 1) * t - (F)0.5) * t : (t * (F)1.5 - (F)2.5) * t * t + 1;
}

// One image, of which a thread reads N channels: all of them, or with CHANNELS 0 the one that is grid y.
template <class T, int CHANNELS> struct Source {
  typedef typename Work<T>::type F;
  static constexpr int N = CHANNELS ? CHANNELS : 1;
  const T* __restrict__ pixels;
  int height, width, channels, border;
  double snap, far;

  __device__ int stride() const { return CHANNELS ? CHANNELS : channels; }

  template <class P> __device__ Place<F> place_of(P position, int order) const {
    P whole = floor(position), part = position - whole;
    if (part >= (order ? 1 : 0.5) - snap) whole += 1, part = 0;
    return {(int)whole, part < (P)snap ? (F)0 : (F)part};
  }
  template <class P> __device__ bool is_near(P u, P v) const { return fabs(u) < (P)far && fabs(v) < (P)far; }
  template <class P> __device__ bool is_inside(P u, P v) const {
    return is_near(u, v) && (u32)place_of(u, 0).whole < (u32)width && (u32)place_of(v, 0).whole < (u32)height;
  }
  template <class P> __device__ bool has_value(P u, P v) const { return border == CONSTANT ? is_inside(u, v) : is_near(u, v); }

  // Anywhere. A weight of zero brings in no NaN.
  template <int ORDER, class P> __device__ void blend(P u, P v, F (&values)[N]) const {
    const Place<F> x = place_of(u, ORDER), y = place_of(v, ORDER);
    const int fold = border == CONSTANT ? NEAREST : border;
    int columns[ORDER + 1];
#pragma unroll
    for (int tap = 0; tap <= ORDER; tap++) columns[tap] = border_index(x.whole + tap - ORDER / 2, width, fold);
#pragma unroll
    for (int c = 0; c < N; c++) values[c] = 0;
#pragma unroll 1
    for (int down = 0; down <= ORDER; down++) {
      const int row = border_index(y.whole + down - ORDER / 2, height, fold) * width;
#pragma unroll
      for (int right = 0; right <= ORDER; right++) {
        const F weight = weight_of<ORDER>(y.part, down) * weight_of<ORDER>(x.part, right);
#pragma unroll
        for (int c = 0; c < N; c++) values[c] += weight != 0 ? weight * pixels[(i64)(row + columns[right]) * stride() + c] : 0;
      }
    }
  }

  // With no border code. False if a tap is outside, or if NaN came in, which a weight of zero should stop.
  template <int ORDER> __device__ bool blend_inside(Place<float> x, Place<float> y, float* values) const {
    const int left = x.whole - ORDER / 2, top = y.whole - ORDER / 2;
    if ((u32)left >= (u32)max(width - ORDER, 0) || (u32)top >= (u32)max(height - ORDER, 0)) return false;
    const T* corner = pixels + (i64)(top * width + left) * stride();
    bool clean = true;
#pragma unroll
    for (int c = 0; c < N; c++) {
      values[c] = 0;
#pragma unroll
      for (int down = 0; down <= ORDER; down++) {
        float along = 0;
#pragma unroll
        for (int right = 0; right <= ORDER; right++)
          along += weight_of<ORDER>(x.part, right) * corner[((i64)down * width + right) * stride() + c];
        values[c] += weight_of<ORDER>(y.part, down) * along;
      }
      clean = clean && (sizeof(T) < 4 || values[c] == values[c]);
    }
    return clean;
  }
};

template <class T, class P, int ORDER, int CHANNELS>
__global__ void sample_positions(const T* __restrict__ stack, const P* __restrict__ xy, T* out, i64 total, i64 per_image, bool one_map,
                                 int height, int width, int channels, int border, const T* __restrict__ fill, bool one_fill,
                                 double snap, double far) {
  typedef Source<T, CHANNELS> Image;
  const i64 pixel = thread_index();
  if (pixel >= total) return;
  const i64 image = pixel / per_image, at = one_map ? pixel - image * per_image : pixel;
  const Image source = {stack + image * height * width * channels + blockIdx.y, height, width, channels, border, snap, far};
  const P u = xy[2 * at], v = xy[2 * at + 1];
  const bool known = source.has_value(u, v);
  typename Image::F values[Image::N];
  if (known) source.template blend<ORDER>(u, v, values);
#pragma unroll
  for (int c = 0; c < Image::N; c++)
    put(out + pixel * channels + blockIdx.y + c, known ? values[c] : fill[(one_fill ? 0 : image) * channels + blockIdx.y + c]);
}

// Replaces a matrix by its adjugate, which is the same projective map as its inverse; or by NaN, if it is singular.
__device__ inline void invert(double (&m)[9], double max_condition) {
  double adjugate[9], size = 0;
#pragma unroll
  for (int i = 0; i < 9; i++) {
    const int a = (i % 3 + 1) % 3 * 3, b = (i % 3 + 2) % 3 * 3, c = (i / 3 + 1) % 3, d = (i / 3 + 2) % 3;
    adjugate[i] = m[a + c] * m[b + d] - m[a + d] * m[b + c];
    size += fabs(adjugate[i] * m[i % 3 * 3 + i / 3]);
  }
  const bool regular = size < max_condition * fabs(m[0] * adjugate[0] + m[1] * adjugate[3] + m[2] * adjugate[6]);
#pragma unroll
  for (int i = 0; i < 9; i++) m[i] = regular ? adjugate[i] : not_a_number();
}

// Where a matrix takes a pixel, and the derivatives of that.
struct Projection { double u, v, u_x, v_x, u_y, v_y; float w_x, w_y; };
__device__ inline Projection project(const double (&m)[9], double x, double y) {
  const double scale = 1 / (m[6] * x + (m[7] * y + m[8]));
  const double u = (m[0] * x + (m[1] * y + m[2])) * scale, v = (m[3] * x + (m[4] * y + m[5])) * scale;
  return {u, v, (m[0] - u * m[6]) * scale, (m[3] - v * m[6]) * scale, (m[1] - u * m[7]) * scale, (m[4] - v * m[7]) * scale,
          (float)(m[6] * scale), (float)(m[7] * scale)};
}

// Any pixel, in float64: the mean over a tent where the warp shrinks.
template <int ORDER, class Image, class F, int N>
__device__ inline void sample_exactly(const Image& source, const Projection& p, double lead, int max_inside, int max_outside, F (&values)[N]) {
  const double limit = ORDER == 0 ? 1 : source.is_inside(p.u, p.v) ? max_inside : max_outside;
  const int across = fmin(fmax(sqrt(p.u_x * p.u_x + p.v_x * p.v_x) + lead, 1.), limit);
  const int down = fmin(fmax(sqrt(p.u_y * p.u_y + p.v_y * p.v_y) + lead, 1.), limit);
  if (across * down == 1) return source.template blend<ORDER>(p.u, p.v, values);
  double totals[N] = {};
  int weights = 0;
  const double step_x = 1. / across, step_y = 1. / down;
  const double u_x = p.u_x * step_x, v_x = p.v_x * step_x, u_y = p.u_y * step_y, v_y = p.v_y * step_y;
  const float w_x = p.w_x * step_x, w_y = p.w_y * step_y;
#pragma unroll 1
  for (int j = 1 - down; j < down; j++)
#pragma unroll 1
    for (int i = 1 - across; i < across; i++) {
      const float bend = i * w_x + j * w_y;  // small, so float32 serves, and spares registers
      const double scale = 1. - __fdividef(bend, 1 + bend);
      const double u = p.u + (i * u_x + j * u_y) * scale, v = p.v + (i * v_x + j * v_y) * scale;
      if (!source.has_value(u, v)) continue;
      const int weight = (across - max(i, -i)) * (down - max(j, -j));
      source.template blend<1>(u, v, values);
      weights += weight;
#pragma unroll
      for (int c = 0; c < N; c++) totals[c] += (double)weight * values[c];
    }
#pragma unroll
  for (int c = 0; c < N; c++) values[c] = totals[c] / weights;
}

// Blocks are 32 x 4, and each warp takes a patch of 32 x 16 pixels. It projects the patch's centre in float64, and
// finds pixels well inside or outside the source as float32 offsets from that. Threads make runs of 4 pixels of
// bytes, to store words. The matrix is `single` if there are no `matrices`.
template <class T, int ORDER, int CHANNELS>
__global__ void __launch_bounds__(128, 5) sample_patches(const T* __restrict__ stack, Values<double, 9> single,
    const double* __restrict__ matrices, bool one_matrix, bool inverted, T* out, int rows, int columns, int height, int width,
    int channels, int border, const T* __restrict__ fill, bool one_fill, double snap, double far, double max_condition, double lead,
    int max_inside, int max_outside) {
  typedef Source<T, CHANNELS> Image;
  constexpr int N = Image::N, RUN = sizeof(T) == 1 && CHANNELS ? 4 : 1, PATCH_ROWS = 16;
  const Tile tile = find_tile(rows, columns, 4 * PATCH_ROWS, 32);
  const int top = tile.y + PATCH_ROWS * threadIdx.y, x = tile.x + threadIdx.x % (32 / RUN) * RUN, first = top + threadIdx.x / (32 / RUN);
  if (x >= columns || first >= rows) return;
  const Image source = {stack + tile.image * height * width * channels + blockIdx.y, height, width, channels, border, snap, far};
  fill += (one_fill ? 0 : tile.image) * channels + blockIdx.y;
  out += (tile.image * rows * columns + x) * channels + blockIdx.y;
  double m[9];
#pragma unroll
  for (int i = 0; i < 9; i++) m[i] = matrices ? matrices[(one_matrix ? 0 : 9 * tile.image) + i] : single[i];
  if (!inverted) invert(m, max_condition);

  const Projection center = project(m, tile.x + 16, top + 8);
  const float u_x = center.u_x, v_x = center.v_x, u_y = center.u_y, v_y = center.v_y, w_x = center.w_x, w_y = center.w_y;
  // The derivatives grow by less than four times `bend` within the patch.
  const float bend = 24 * (fabsf(w_x) + fabsf(w_y)), step = sqrtf(fmaxf(u_x * u_x + v_x * v_x, u_y * u_y + v_y * v_y));
  u32 left_over = ALL_LANES;
  if (ORDER > 0 && sizeof(T) < 8 && bend < 0.25f && step * (1 + 4 * bend) + lead < 2 && source.is_near(2 * center.u, 2 * center.v)) {
    const int whole_u = floor(center.u), whole_v = floor(center.v);
    const float part_u = center.u - whole_u, part_v = center.v - whole_v;
    left_over = 0;
#pragma unroll 4
    for (int row = 0; row < PATCH_ROWS; row += RUN) {
      if (first + row >= rows) break;
      float values[RUN * N];
      bool done = true;
#pragma unroll
      for (int i = 0; i < RUN; i++) {
        const float dx = x + i - tile.x - 16, dy = first + row - top - 8, scale = __fdividef(1, 1 + w_x * dx + w_y * dy);
        const float u = (u_x * dx + u_y * dy) * scale + part_u, v = (v_x * dx + v_y * dy) * scale + part_v;
        const Place<float> across = {whole_u + (int)floorf(u), u - floorf(u)}, down = {whole_v + (int)floorf(v), v - floorf(v)};
        if (source.template blend_inside<ORDER>(across, down, values + i * N)) continue;
        done = done && border == CONSTANT && (across.whole < -2 || across.whole > width || down.whole < -2 || down.whole > height);
#pragma unroll
        for (int c = 0; c < N; c++) values[i * N + c] = fill[c];
      }
      if (done) store_run(out + (i64)(first + row) * columns * source.stride(), values, min(columns - x, RUN) * N);
      else left_over |= 1u << row;
    }
  }
#pragma unroll 1
  for (int item = 0; left_over && item < PATCH_ROWS; item++) {
    const int row = item / RUN * RUN, i = item % RUN;
    if (!(left_over >> row & 1) || first + row >= rows || x + i >= columns) continue;
    const Projection p = project(m, x + i, first + row);
    const bool known = source.has_value(p.u, p.v);
    typename Image::F values[N];
    if (known) sample_exactly<ORDER>(source, p, lead, max_inside, max_outside, values);
#pragma unroll
    for (int c = 0; c < N; c++) put(out + ((i64)(first + row) * columns + i) * source.stride() + c, known ? values[c] : fill[c]);
  }
}
