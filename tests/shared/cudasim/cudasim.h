// Force-included ahead of an unchanged .cu file so that g++ accepts it.
#include <stdio.h>
#include <stdlib.h>

#include "intrinsics.h"

#define __global__ static __attribute__((noinline))  // static, so that only the kernel asked for is compiled
// Blocks run one at a time on one OS thread, so thread-local storage can stand in for shared
// memory. Unlike `static`, it also combines with `extern`, which dynamic shared memory needs.
#define __shared__ thread_local

namespace sim {  // implemented in runtime.cpp
void block_barrier(int line);
void warp_barrier(unsigned mask);
void atomic_access(void* p, int size);

template <class T, class F> __attribute__((no_sanitize("thread"), noipa)) T atomic(T* p, F f) {
  atomic_access(p, sizeof(T));
  T old = *p;
  *p = f(old);
  return old;
}

// Append a parameter as a NumPy type string, with a leading '*' for pointers.
template <class T> void describe(char*& out) {
  if constexpr (std::is_pointer_v<T>) *out++ = '*', describe<std::remove_cv_t<std::remove_pointer_t<T>>>(out);
  else if constexpr (std::is_class_v<T>) out += sprintf(out, "V%zu ", sizeof(T));
  else {
    *out++ = std::is_same_v<T, bool> ? 'b' : std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
    *out++ = '0' + sizeof(T), *out++ = ' ';
  }
}
template <class... A> void signature(void (*)(A...), char* out) { (describe<A>(out), ...); }
}  // namespace sim

#define __syncthreads() sim::block_barrier(__LINE__)
inline void __syncwarp(unsigned m = ~0u) { sim::warp_barrier(m); }

#define SIM_ATOMIC(name, expr) \
  template <class T> T name(T* p, std::common_type_t<T> v) { return sim::atomic(p, [v](T old) SIM_HOST -> T { return expr; }); }
SIM_ATOMIC(atomicAdd, old + v) SIM_ATOMIC(atomicSub, old - v) SIM_ATOMIC(atomicExch, v)
SIM_ATOMIC(atomicMin, v < old ? v : old) SIM_ATOMIC(atomicMax, v > old ? v : old)
SIM_ATOMIC(atomicAnd, old & v) SIM_ATOMIC(atomicOr, old | v) SIM_ATOMIC(atomicXor, old ^ v)
template <class T> T atomicCAS(T* p, std::common_type_t<T> expect, std::common_type_t<T> v) {
  return sim::atomic(p, [=](T old) SIM_HOST { return old == expect ? v : old; });
}
