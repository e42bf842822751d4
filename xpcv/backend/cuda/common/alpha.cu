#include "common/common.cuh"

struct Survey {
  double least, top, held, nonzero, others;

  __device__ static Survey of_nothing() { return {infinity(), -infinity(), 0, 0, -infinity()}; }

  __device__ void add(const Survey& other) {
    held = (top >= other.top ? held : 0) + (other.top >= top ? other.held : 0);
    least = fmin(least, other.least);
    top = fmax(top, other.top);
    nonzero += other.nonzero;
    others = fmax(others, other.others);
  }

  __device__ Survey of_warp() const {
    const double greatest = warp_max(top);
    return {warp_min(least), greatest, warp_sum(top == greatest ? held : 0.), warp_sum(nonzero), warp_max(others)};
  }
};

// A warp for each row. `weighted` may be null.
template <class T, class F>
__global__ void survey(const T* __restrict__ stack, double* found, F* weighted, i64 rows, int width, int channels,
                       bool keep) {
  const i64 row = thread_index() / 32;
  if (row >= rows) return;
  const int colors = channels - 1, plain = keep ? colors : 0;
  F least = infinity(), top = -least, others = -least;
  int held = 0, nonzero = 0;
  for (i64 at = row * width + threadIdx.x % 32; at < (row + 1) * width; at += 32) {
    const F alpha = (F)stack[at * channels + colors];
    if (alpha - alpha == 0) {
      held = (top >= alpha ? held : 0) + (alpha >= top);
      nonzero += alpha != 0;
      least = alpha < least ? alpha : least;
      top = alpha > top ? alpha : top;
    }
    F* const out = weighted ? weighted + at * (plain + channels) : nullptr;
    for (int c = 0; c < colors; c++) {
      const F value = (F)stack[at * channels + c];
      if (value - value == 0 && value > others) others = value;
      if (out && keep) out[c] = value;
      if (out) out[plain + c] = alpha <= 0 ? (F)0 : value * alpha;
    }
    if (out) out[plain + colors] = alpha;
  }
  const Survey whole = Survey{least, top, (double)held, (double)nonzero, others}.of_warp();
  if (threadIdx.x % 32 == 0) ((Survey*)found)[row] = whole;
}

struct Verdict { bool present; double top; };

// Every thread of the block must call this. Its first warp merges the image's rows.
__device__ inline Verdict judge(const double* found, i64 image, int rows, int one_in) {
  __shared__ Verdict verdict;
  if (threadIdx.x < 32) {
    Survey own = Survey::of_nothing();
    for (int row = threadIdx.x; row < rows; row += 32) own.add(((const Survey*)found)[image * rows + row]);
    const Survey all = own.of_warp();
    const bool likely = all.least >= 0 && all.top > 0 && all.others <= all.top && one_in * all.held >= all.nonzero;
    if (threadIdx.x == 0) verdict = {!one_in || likely, all.top};
  }
  __syncthreads();
  return verdict;
}

template <class T>
__global__ void show(const T* __restrict__ stack, const double* found, const bool* mask, const float* planes,
                     bool* shown, float* hidden, int rows, int one_in, i64 pixels, int parts, int channels) {
  const i64 image = blockIdx.x / parts;
  const bool present = !found || judge(found, image, rows, one_in).present;
  for (i64 i = blockIdx.x % parts * blockDim.x + threadIdx.x; i < pixels; i += (i64)parts * blockDim.x) {
    const i64 at = image * pixels + i;
    const bool counts = (!present || stack[(at + 1) * channels - 1] > (T)0) && (!mask || mask[at]);
    shown[at] = counts;
    if (planes) hidden[at] = counts ? planes[at] : not_a_number();
  }
}

template <class F, class Out>
__global__ void unweigh(const F* __restrict__ weighted, const double* found, Out* out, int rows, int one_in,
                        i64 pixels, int parts, int channels, int colors, double gain, Values<double, 3> blank, double nearly) {
  const i64 image = blockIdx.x / parts;
  const Verdict verdict = judge(found, image, rows, one_in);
  const bool plain = !verdict.present && channels > colors + 1, averages = gain > 0;
  const F top = verdict.top > 0 ? (F)verdict.top : (F)1, scale = (F)gain;
  for (i64 i = blockIdx.x % parts * blockDim.x + threadIdx.x; i < pixels; i += (i64)parts * blockDim.x) {
    const i64 at = image * pixels + i;
    const F alpha = weighted[(at + 1) * channels - 1];
    const F* const source = weighted + at * channels + (plain ? 0 : channels - 1 - colors);
    const bool empty = !plain && averages && alpha <= 0;
#pragma unroll
    for (int c = 0; c < 3; c++) {
      if (c >= colors) break;
      const F value = plain ? source[c] : empty ? (F)blank[c] : averages ? source[c] / alpha * scale : source[c] / top;
      put(out + at * (colors + 1) + c, value);
    }
    put(out + at * (colors + 1) + colors, empty ? (F)0 : !plain && averages && alpha >= (F)nearly * top * scale ? top * scale : alpha);
  }
}
