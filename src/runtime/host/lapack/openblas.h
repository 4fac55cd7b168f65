// OpenBLAS's routines, found at run time, and its threads.
#pragma once

#include <complex>
#include <cstdint>
#include <string>

namespace kermes::runtime::host::lapack {

// X(name for real numbers, name for complex ones), without the letter for the type. Bands are
// always real, so their routines need no complex form.
// clang-format off
#define KERMES_LAPACK_ROUTINES(X) \
  X(bdsdc, none) X(gehrd, gehrd) X(gemm, gemm) X(gemv, gemv) X(geqp3, geqp3) X(geqrt3, geqrt3) \
  X(getrf, getrf) X(getrf2, getrf2) X(larfg, larfg) X(lasd0, none) X(laswp, laswp) \
  X(potrf, potrf) X(stedc, none) X(sytrd, hetrd) X(trsm, trsm) X(trsv, trsv)
// clang-format on

enum class Function {
#define KERMES_ENUMERATOR(name, complex_name) name,
  KERMES_LAPACK_ROUTINES(KERMES_ENUMERATOR)
#undef KERMES_ENUMERATOR
};

template <typename T>
using Real = decltype(std::real(T()));
template <typename T>
constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

// Only for use once `open` has succeeded. `letter` is a position in "sdcz".
void* address_of(Function function, int letter);

// Calls in Fortran's way: each argument by its address, with integers of 32 bits, and then the
// length of each of up to four strings.
template <typename T, typename... Arguments>
void call(Function function, Arguments... arguments) {
  auto narrowed = []<typename U>(U x) {
    return std::conditional_t<std::is_same_v<U, int64_t>, int32_t, U>(x);
  };
  auto address = []<typename U>(const U& x) -> const void* {
    if constexpr (std::is_pointer_v<U>) {
      return x;
    } else {
      return &x;
    }
  };
  using Entry = void (*)(decltype(address(arguments))..., size_t, size_t, size_t, size_t);
  auto entry =
      reinterpret_cast<Entry>(address_of(function, 2 * kIsComplex<T> + (sizeof(Real<T>) == 8)));
  entry(address(narrowed(arguments))..., 1, 1, 1, 1);
}

// While it lasts, a call uses at most `count` threads. OpenBLAS has one setting for the process,
// which is put back afterwards. So those that want one thread share it, and any other waits to be
// alone.
class LibraryThreads {
 public:
  explicit LibraryThreads(int count);
  LibraryThreads(const LibraryThreads&) = delete;
  LibraryThreads& operator=(const LibraryThreads&) = delete;
  ~LibraryThreads();
};

}  // namespace kermes::runtime::host::lapack
