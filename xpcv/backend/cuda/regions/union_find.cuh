// A forest of indices that many threads join at once.

// In hysteresis all non-zero pixels join, and strong ones join this item too. Being least, it becomes the root.
constexpr int STRONG_ROOT = -1;

// A relaxed atomic load, which is what volatile means on a GPU. Other compilers must be told.
__device__ inline int load_atomic(int* place) {
#ifdef __CUDA_ARCH__
  return *(volatile int*)place;
#else
  return atomicOr(place, 0);
#endif
}

__device__ inline int find_root(int* parent, int item) {
  for (int up; item != STRONG_ROOT && (up = load_atomic(parent + item)) != item;) item = up;
  return item;
}

__device__ inline void unite(int* parent, int a, int b) {
  while ((a = find_root(parent, a)) != (b = find_root(parent, b))) {
    const int high = max(a, b), low = min(a, b);
    const int previous = atomicMin(parent + high, low);
    if (previous == high) return;
    a = previous, b = low;  // another thread gave `high` a parent first, so that tree must join too
  }
}
