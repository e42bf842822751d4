#include "common/common.cuh"

constexpr int CONSTANT = 4;
constexpr double SNAP = 1e-7, FAR = 1073741824.0;

template <class T> struct Work { typedef float type; };
template <> struct Work<double> { typedef double type; };

// A position along one axis, as a whole pixel and a fraction.
template <class F> struct Place { int whole; F part; };

template <class F, class P> __device__ inline Place<F> place_of(P position, int order) {
  P whole = floor(position), part = position - whole;
  if (part >= (order ? 1 : 0.5) - SNAP) whole += 1, part = 0;
  return {(int)whole, part < (P)SNAP ? (F)0 : (F)part};
}

template <int ORDER, class F> __device__ inline F weight_of(F part, int tap) {
  if (ORDER == 0) return 1;
  if (ORDER == 1) return tap ? part : 1 - part;
  const F t = tap >= 2 ? 1 - part : part;
  return tap == 0 || tap == 3 ? ((t * (F)-0.5 + 1) * t - (F)0.5) * t : (t * (F)1.5 - (F)2.5) * t * t + 1;
}

template <int ORDER, class T, class F>
__device__ inline void blend(const T* __restrict__ image, int height, int width, int channels, Place<F> x, Place<F> y, int border, T* out) {
  int columns[ORDER + 1], rows[ORDER + 1];
#pragma unroll
  for (int tap = 0; tap <= ORDER; tap++) {
    columns[tap] = border_index(x.whole + tap - ORDER / 2, width, border);
    rows[tap] = border_index(y.whole + tap - ORDER / 2, height, border) * width;
  }
  for (int channel = 0; channel < channels; channel++) {
    F total = 0;
#pragma unroll
    for (int down = 0; down <= ORDER; down++)
#pragma unroll
      for (int right = 0; right <= ORDER; right++) {
        const F weight = weight_of<ORDER>(y.part, down) * weight_of<ORDER>(x.part, right);
        const F value = image[(i64)(rows[down] + columns[right]) * channels + channel];
        total += weight != 0 ? weight * value : 0;
      }
    put(out + channel, total);
  }
}

template <int ORDER, class T, class P>
__device__ inline void sample(const T* __restrict__ image, int height, int width, int channels, P u, P v, int border, const T* fill, T* out) {
  typedef typename Work<T>::type F;
  bool known = fabs(u) < (P)FAR && fabs(v) < (P)FAR;
  if (known && border == CONSTANT)
    known = (u32)place_of<F>(u, 0).whole < (u32)width && (u32)place_of<F>(v, 0).whole < (u32)height;
  if (known)
    blend<ORDER>(image, height, width, channels, place_of<F>(u, ORDER), place_of<F>(v, ORDER), border == CONSTANT ? NEAREST : border, out);
  else
    for (int channel = 0; channel < channels; channel++) out[channel] = fill[channel];
}

template <class T, class P, int ORDER>
__global__ void sample_positions(const T* __restrict__ stack, const P* __restrict__ xy, T* out, i64 total, i64 per_image, bool one_map,
                                 int height, int width, int channels, int border, const T* __restrict__ fill) {
  const i64 pixel = thread_index();
  if (pixel >= total) return;
  const i64 image = pixel / per_image, at = one_map ? pixel - image * per_image : pixel;
  sample<ORDER>(stack + image * height * width * channels, height, width, channels, xy[2 * at], xy[2 * at + 1], border,
                fill + image * channels, out + pixel * channels);
}

// Blocks are 32 x 8 and cover 32 x 32 pixels. One thread projects the tile's centre in float64; pixels well
// inside or outside the source are then found as float32 offsets from it.
template <class T, int ORDER>
__global__ void sample_tiles(const T* __restrict__ stack, const double* __restrict__ matrices, bool one_matrix, T* out, int rows, int columns,
                             int height, int width, int channels, int border, const T* __restrict__ fill) {
  __shared__ float local[8];
  __shared__ int origin[3];
  const Tile tile = find_tile(rows, columns, 32, 32);
  const double* m = matrices + (one_matrix ? 0 : 9 * tile.image);
  if (threadIdx.x == 0 && threadIdx.y == 0) {
    const double x = tile.x + 16, y = tile.y + 16, scale = 1 / (m[6] * x + m[7] * y + m[8]);
    bool precise = ORDER > 0 && sizeof(T) < 8 && (fabs(m[6]) + fabs(m[7])) * fabs(scale) < 1. / 32;
    for (int axis = 0; axis < 2; axis++) {
      const double* row = m + 3 * axis;
      const double center = (row[0] * x + row[1] * y + row[2]) * scale;
      local[3 * axis] = (row[0] - center * m[6]) * scale, local[3 * axis + 1] = (row[1] - center * m[7]) * scale;
      local[3 * axis + 2] = center - floor(center), local[6 + axis] = m[6 + axis] * scale;
      precise = precise && fabs(center) < FAR / 2 && fabsf(local[3 * axis]) + fabsf(local[3 * axis + 1]) < 16;
      origin[axis] = precise ? (int)floor(center) : 0;
    }
    origin[2] = precise;
  }
  __syncthreads();
  const int x = tile.x + threadIdx.x;
  if (x >= columns) return;
  const T* image = stack + tile.image * height * width * channels;
  for (int y = tile.y + threadIdx.y; y < min(tile.y + 32, rows); y += 8) {
    T* pixel = out + ((tile.image * rows + y) * columns + x) * channels;
    if (origin[2]) {
      const float dx = x - tile.x - 16, dy = y - tile.y - 16, scale = 1 / (1 + local[6] * dx + local[7] * dy);
      const float u = (local[0] * dx + local[1] * dy) * scale + local[2], v = (local[3] * dx + local[4] * dy) * scale + local[5];
      const Place<float> across = {origin[0] + (int)floorf(u), u - floorf(u)}, down = {origin[1] + (int)floorf(v), v - floorf(v)};
      if ((u32)across.whole < (u32)width - 1 && (u32)down.whole < (u32)height - 1) {
        blend<ORDER>(image, height, width, channels, across, down, border == CONSTANT ? NEAREST : border, pixel);
        bool spoilt = false;  // whether NaN counts depends on weights being exactly zero
        if (sizeof(T) == 4)
          for (int channel = 0; channel < channels; channel++) spoilt |= pixel[channel] != pixel[channel];
        if (!spoilt) continue;
      } else if (border == CONSTANT && (across.whole < -2 || across.whole > width || down.whole < -2 || down.whole > height)) {
        for (int channel = 0; channel < channels; channel++) pixel[channel] = fill[tile.image * channels + channel];
        continue;
      }
    }
    const double w = m[6] * x + (m[7] * y + m[8]);
    sample<ORDER>(image, height, width, channels, (m[0] * x + (m[1] * y + m[2])) / w, (m[3] * x + (m[4] * y + m[5])) / w, border,
                  fill + tile.image * channels, pixel);
  }
}
