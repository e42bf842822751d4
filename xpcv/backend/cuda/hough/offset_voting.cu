#include "common/common.cuh"

// One thread for each point and each entry of its row of offsets.
__global__ void vote_entries(const double* __restrict__ xy, const int* __restrict__ images, const double* __restrict__ rotations,
                             const int* __restrict__ kinds, const double* __restrict__ offsets, i64 total, int entries, int height, int width,
                             double cell, int* votes) {
  const i64 at = thread_index(), point = at / entries;
  if (at >= total) return;
  const double* offset = offsets + 2 * ((i64)kinds[point] * entries + at % entries);
  const double cosine = rotations[2 * point], sine = rotations[2 * point + 1];
  const double x = (xy[2 * point] + (cosine * offset[0] - sine * offset[1])) * (1 / cell) + 0.5;
  const double y = (xy[2 * point + 1] + (sine * offset[0] + cosine * offset[1])) * (1 / cell) + 0.5;
  if (x >= 0 && x < width && y >= 0 && y < height) atomicAdd(votes + ((i64)images[point] * height + (int)y) * width + (int)x, 1);
}

// One thread for each edge pixel.
__global__ void refine_each_edge(const float* __restrict__ planes, int height, int width, const i64* __restrict__ pixels, i64 count,
                                 double* xy, double* normals) {
  const i64 at = thread_index();
  if (at >= count) return;
  const int x = pixels[at] % width, y = pixels[at] / width % height;
  const float* image = planes + (pixels[at] - ((i64)y * width + x));
  // Sobel's gradient, per pixel, at the nearest pixel of the image. Returns its length.
  auto gradient = [&](int i, int j, double& u, double& v) {
    i = min(max(i, 0), width - 1), j = min(max(j, 0), height - 1);
    const int left = border_index(i - 1, width, MIRROR), right = border_index(i + 1, width, MIRROR);
    const float *up = image + (i64)border_index(j - 1, height, MIRROR) * width, *own = image + (i64)j * width;
    const float* down = image + (i64)border_index(j + 1, height, MIRROR) * width;
    const double falling = down[right] - up[left], rising = up[right] - down[left];
    u = (falling + rising + 2.0 * (own[right] - own[left])) / 8, v = (falling - rising + 2.0 * (down[i] - up[i])) / 8;
    return sqrt(u * u + v * v);
  };
  // That length between pixels, at a position that has one whole coordinate.
  auto strength = [&](double i, double j) {
    const int left = (int)floor(i), top = (int)floor(j);
    double u, v;
    const double part = (i - left) + (j - top), length = gradient(left, top, u, v);
    return part > 0 ? length + part * (gradient(left + (i > left), top + (j > top), u, v) - length) : length;
  };
  double u, v, shift = 0;
  const double here = gradient(x, y, u, v), longer = fmax(fabs(u), fabs(v));
  const bool slopes = here > 0 && isfinite(here);
  normals[2 * at] = slopes ? u / here : 0, normals[2 * at + 1] = slopes ? v / here : 0;
  u = slopes ? u / longer : 0, v = slopes ? v / longer : 0;
  if (slopes) {
    const double behind = strength(x - u, y - v), ahead = strength(x + u, y + v);
    shift = (ahead - behind) / (4 * here - 2 * (ahead + behind));
    shift = isfinite(shift) ? fmin(fmax(shift, -0.5), 0.5) : 0;
  }
  xy[2 * at] = x + shift * u, xy[2 * at + 1] = y + shift * v;
}
