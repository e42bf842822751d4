#include "common/common.cuh"
#include "regions/union_find.cuh"

// Each slice's forest counts from its own first pixel.
template <class T> __global__ void offset_parents(const T* __restrict__ values, int* parents, int count, int plane) {
  const i64 voxel = thread_index();
  if (voxel < count && values[voxel] != 0) parents[voxel] += voxel / plane * plane;
}

// One thread for each voxel joins it to those of the slice before. `reach` is how many of x and y may differ.
template <class T> __global__ void join_slices(const T* __restrict__ values, int* parents, int count, int height, int width, int reach) {
  const i64 voxel = thread_index() + height * width;
  if (voxel >= count || values[voxel] == 0) return;
  const int x = voxel % width, y = voxel / width % height;
  const T own = values[voxel];
  const bool continues = x > 0 && values[voxel - 1] == own;
  for (int down = -min(y, 1); down <= min(height - 1 - y, 1); down++)
    for (int right = -min(x, 1); right <= min(width - 1 - x, 1); right++) {
      const int other = voxel + (down - height) * width + right;
      if (down * down + right * right > reach || values[other] != own) continue;
      if (!(continues && x + right > 0 && values[other - 1] == own)) unite(parents, voxel, other);  // else the voxel to the left does
    }
}
