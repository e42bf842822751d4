// Sums over regions. A thread takes a short stretch of a row, and adds each run in it to the table at once.
#include "common/common.cuh"

enum Row { AREA, X, Y, XX, XY, YY, X0, Y0, X1, Y1, CROSSINGS, SQUARES = CROSSINGS + 4, MINIMUM, MAXIMUM, KNOWN, TOTAL, CHANNELS };

// Doubles order as their bits do if they are positive, and the other way round if negative.
__device__ inline void keep_least(double* least, double value) {
  const i64 bits = __double_as_longlong(value);
  if (bits >= 0) atomicMin((i64*)least, bits);
  else atomicMax((u64*)least, (u64)bits);
}
__device__ inline void keep_greatest(double* greatest, double value) {
  const i64 bits = __double_as_longlong(value);
  if (bits >= 0) atomicMax((i64*)greatest, bits);
  else atomicMin((u64*)greatest, (u64)bits);
}

// The first pass finds the means, and the `central` pass the moments about them.
template <class L, class G, class T>
__global__ void sum_runs(const L* __restrict__ labels, const L* __restrict__ names, const G* __restrict__ gray, const T* __restrict__ image,
                         double* table, int count, int height, int width, int channels, int stretch, bool central) {
  const int across = (width - 1) / stretch + 1;
  if (thread_index() >= (i64)height * across) return;
  const int y = thread_index() / across, first = thread_index() % across * stretch, last = first + min(stretch, width - first);
  const i64 row = (i64)y * width;
  for (int start = first, stop; start < last; start = stop) {
    const L label = labels[row + start];
    for (stop = start + 1; stop < last && labels[row + stop] == label;) stop++;
    if (label == 0) continue;
    int region = 0;
    for (int above = count; above - region > 1;) {
      const int middle = region + (above - region) / 2;
      (names[middle] <= label ? region : above) = middle;
    }
    const auto cell = [&](int quantity) { return table + (i64)quantity * count + region; };
    const double length = stop - start, x = start + 0.5 * (length - 1);
    if (central) {
      const double dx = x - *cell(X) / *cell(AREA), dy = y - *cell(Y) / *cell(AREA);
      atomicAdd(cell(XX), length * (dx * dx + (length * length - 1) / 12));
      atomicAdd(cell(XY), length * dx * dy), atomicAdd(cell(YY), length * dy * dy);
      if (!gray) continue;
      double squares = 0;
      const double mean = *cell(TOTAL) / *cell(KNOWN);
      for (int i = start; i < stop; i++)
        if (const double value = gray[row + i]; value == value) squares += (value - mean) * (value - mean);
      atomicAdd(cell(SQUARES), squares);
      continue;
    }
    atomicAdd(cell(AREA), length), atomicAdd(cell(X), length * x), atomicAdd(cell(Y), length * y);
    keep_least(cell(X0), start), keep_least(cell(Y0), y), keep_greatest(cell(X1), stop - 1), keep_greatest(cell(Y1), y);
#pragma unroll
    for (int direction = 0; direction < 4; direction++) {
      const int down = direction > 0, right = direction == 1 ? 0 : direction == 3 ? -1 : 1;
      int crossings = 0;
      for (int i = start + right; i < stop + right; i++)
        crossings += y + down == height || i < 0 || i == width || labels[row + down * width + i] != label;
      if (crossings) atomicAdd(cell(CROSSINGS + direction), (double)crossings);
    }
    for (int channel = -1; gray && channel < channels; channel++) {
      double known = 0, total = 0, least = infinity(), greatest = -least;
      for (int i = start; i < stop; i++) {
        const double value = channel < 0 ? (double)gray[row + i] : (double)image[(row + i) * channels + channel];
        if (value == value) known++, total += value, least = fmin(least, value), greatest = fmax(greatest, value);
      }
      atomicAdd(cell(CHANNELS + 2 * channel), known), atomicAdd(cell(CHANNELS + 2 * channel + 1), total);
      if (channel < 0) keep_least(cell(MINIMUM), least), keep_greatest(cell(MAXIMUM), greatest);
    }
  }
}
