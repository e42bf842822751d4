#include "features/peaks.cuh"

// A warp for each corner. Its lanes share the 2 x 2 cells of the patch.
__global__ void find_tips(const float* __restrict__ planes, const float* __restrict__ unit, const float* __restrict__ response, int height,
                          int width, const int* __restrict__ pixels, int count, i64 total, float sigma, int radius, float sharp,
                          float vague, double* xy) {
  const i64 corner = thread_index() / 32;
  if (corner >= total) return;
  const i64 image = corner / count;
  const int pixel = max(pixels[corner], 0), column = pixel % width, row = pixel / width;
  const double2 start = peak_offset(response + image * height * width, height, width, column, row);
  planes += image * height * width;
  auto at = [&](int x, int y) { return planes[min(max(row + y, 0), height - 1) * width + min(max(column + x, 0), width - 1)]; };
  const float gain = 1 / unit[image];
  float xx = 0, cross = 0, yy = 0, pull_x = 0, pull_y = 0, squares = 0;
  for (int cell = threadIdx.x % 32; cell < 4 * radius * radius; cell += 32) {
    const int i = cell % (2 * radius) - radius, j = cell / (2 * radius) - radius;
    const float falling = at(i + 1, j + 1) - at(i, j), rising = at(i + 1, j) - at(i, j + 1);
    const float gx = (falling + rising) * gain, gy = (falling - rising) * gain, x = i + 0.5f - (float)start.x, y = j + 0.5f - (float)start.y;
    const float weight = expf((x * x + y * y) * (-0.5f / (sigma * sigma))), residual = gx * x + gy * y;
    xx += weight * gx * gx, cross += weight * gx * gy, yy += weight * gy * gy;
    pull_x += weight * gx * residual, pull_y += weight * gy * residual, squares += weight * residual * residual;
  }
  xx = warp_sum(xx), cross = warp_sum(cross), yy = warp_sum(yy);
  pull_x = warp_sum(pull_x), pull_y = warp_sum(pull_y), squares = warp_sum(squares);
  if (threadIdx.x % 32) return;
  const float determinant = xx * yy - cross * cross;
  const float dx = (yy * pull_x - cross * pull_y) / determinant, dy = (xx * pull_y - cross * pull_x) / determinant;
  const float scatter = sqrtf(fabsf(squares - dx * pull_x - dy * pull_y) / (xx + yy));
  auto unit_range = [](float value) { return fminf(fmaxf(value, 0.f), 1.f); };  // and NaN is 0
  const float trust = unit_range((vague - scatter) / (vague - sharp)) * unit_range(sigma + 1 - hypotf(dx, dy));
  xy[2 * corner] = column + start.x + (trust > 0 ? trust * dx : 0.f), xy[2 * corner + 1] = row + start.y + (trust > 0 ? trust * dy : 0.f);
}
