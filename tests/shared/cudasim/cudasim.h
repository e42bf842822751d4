// Force-included ahead of an unchanged .cu file so that g++ accepts it.
#pragma once
#include <math.h>
#include <stdlib.h>
#include <type_traits>
#include <utility>

#define __global__ static __attribute__((noinline))  // static, so that only the kernel asked for is compiled
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
// Blocks run one at a time on one OS thread, so thread-local storage can stand in for shared
// memory. Unlike `static`, it also combines with `extern`, which dynamic shared memory needs.
#define __shared__ thread_local

struct uint3 { unsigned x, y, z; };
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;  // constant as seen by any one fiber
constexpr int warpSize = 32;

#define SIM_VECTORS(T, name)                                              \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; using scalar = T; };       \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; using scalar = T; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }              \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_VECTORS(float, float) SIM_VECTORS(int, int) SIM_VECTORS(unsigned char, uchar)

namespace sim {  // implemented in runtime.cpp
void block_barrier(int line);
unsigned long long shuffle(unsigned mask, unsigned long long bits, int source_lane);
unsigned ballot(unsigned mask, bool vote);
void warp_barrier(unsigned mask);
void atomic_access(void* p, int size);
int lane();

template <class T> T shuffle_as(unsigned mask, T v, int source_lane) {
  union { unsigned long long bits; T value; } u{0};
  u.value = v;
  u.bits = shuffle(mask, u.bits, source_lane);
  return u.value;
}
template <class T, class F> __attribute__((no_sanitize("thread"), noipa)) T atomic(T* p, F f) {
  atomic_access(p, sizeof(T));
  T old = *p;
  *p = f(old);
  return old;
}

// Append a parameter as a NumPy type string, with a leading '*' for pointers.
template <class T> void describe(char*& out) {
  if constexpr (std::is_pointer_v<T>) *out++ = '*', describe<std::remove_cv_t<std::remove_pointer_t<T>>>(out);
  else if constexpr (std::is_class_v<T>) describe<typename T::scalar>(out);  // a float4* takes floats
  else {
    *out++ = std::is_same_v<T, bool> ? 'b' : std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
    *out++ = '0' + sizeof(T), *out++ = ' ';
  }
}
#define SIM_HOST __attribute__((no_sanitize("thread")))
template <class... A> void signature(void (*)(A...), char* out) { (describe<A>(out), ...); }
// Same convention as cuLaunchKernel: one pointer per argument, read at the parameter's size.
template <class... A, size_t... I> SIM_HOST void unpack(void (*k)(A...), void** a, std::index_sequence<I...>) { k(*(A*)a[I]...); }
template <class... A> SIM_HOST void call(void (*k)(A...), void** a) { unpack(k, a, std::index_sequence_for<A...>{}); }
}  // namespace sim

#define __syncthreads() sim::block_barrier(__LINE__)
inline void __syncwarp(unsigned m = ~0u) { sim::warp_barrier(m); }
inline void __threadfence() {}
inline unsigned __ballot_sync(unsigned m, int p) { return sim::ballot(m, p); }
inline int __any_sync(unsigned m, int p) { return sim::ballot(m, p) != 0; }
inline int __all_sync(unsigned m, int p) { return sim::ballot(m, !p) == 0; }
template <class T> T __shfl_sync(unsigned m, T v, int src, int w = 32) { return sim::shuffle_as(m, v, sim::lane() / w * w + (src & (w - 1))); }
template <class T> T __shfl_up_sync(unsigned m, T v, int d, int w = 32) { int l = sim::lane(); return sim::shuffle_as(m, v, l % w >= d ? l - d : l); }
template <class T> T __shfl_down_sync(unsigned m, T v, int d, int w = 32) { int l = sim::lane(); return sim::shuffle_as(m, v, l % w + d < w ? l + d : l); }
template <class T> T __shfl_xor_sync(unsigned m, T v, int x, int w = 32) { int l = sim::lane(); return sim::shuffle_as(m, v, (l ^ x) / w <= l / w ? l ^ x : l); }

#define SIM_ATOMIC(name, expr) \
  template <class T> T name(T* p, std::common_type_t<T> v) { return sim::atomic(p, [v](T old) SIM_HOST -> T { return expr; }); }
SIM_ATOMIC(atomicAdd, old + v) SIM_ATOMIC(atomicSub, old - v) SIM_ATOMIC(atomicExch, v)
SIM_ATOMIC(atomicMin, v < old ? v : old) SIM_ATOMIC(atomicMax, v > old ? v : old)
SIM_ATOMIC(atomicAnd, old & v) SIM_ATOMIC(atomicOr, old | v) SIM_ATOMIC(atomicXor, old ^ v)
template <class T> T atomicCAS(T* p, std::common_type_t<T> expect, std::common_type_t<T> v) {
  return sim::atomic(p, [=](T old) SIM_HOST { return old == expect ? v : old; });
}

template <class T> T __ldg(const T* p) { return *p; }
template <class A, class B> auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B> auto max(A a, B b) { return b > a ? b : a; }
inline int __popc(unsigned v) { return __builtin_popcount(v); }
inline int __ffs(int v) { return __builtin_ffs(v); }
inline int __popcll(unsigned long long v) { return __builtin_popcountll(v); }
inline int __clz(int v) { return v ? __builtin_clz(v) : 32; }
inline float __int_as_float(int v) { return __builtin_bit_cast(float, v); }
inline int __float_as_int(float v) { return __builtin_bit_cast(int, v); }
inline float __uint_as_float(unsigned v) { return __builtin_bit_cast(float, v); }
inline unsigned __float_as_uint(float v) { return __builtin_bit_cast(unsigned, v); }
inline double __longlong_as_double(long long v) { return __builtin_bit_cast(double, v); }
inline long long __double_as_longlong(double v) { return __builtin_bit_cast(long long, v); }
inline float rsqrtf(float v) { return 1 / sqrtf(v); }
