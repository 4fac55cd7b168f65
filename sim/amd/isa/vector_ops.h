// The table of vector operations. Each is written as a lambda on one lane's values, from which
// a loop over whole registers is made.
#pragma once

#include <string>
#include <unordered_map>
#include <utility>

#include "isa/operation.h"
#include "isa/registers.h"

namespace kermes::sim::isa {

// Parameters that are not operands, and come after them. A bool is the lane's bit of a mask.
struct LaneNumber {
  U32 value;
};
struct Variant {  // tells apart the instructions that share a lambda
  U32 value;
};

// Where a lane loop reads and writes. The second row is for the high words of 64-bit values.
struct Ports {
  const U32* in[3][2];
  U32* out[2];
  U64 mask;
  U32 variant;
};

struct VectorOp {
  U64 (*loop)(const Ports& ports, U32 lanes) = nullptr;  // returns the flags
  Format result = Format::None;
  std::array<Format, 4> sources = {};
  bool reads_mask = false;
  bool gives_flag = false;
  U32 variant = 0;
};

// The outcomes of a comparison. The Variant of a compare is the set of those that make it true.
enum Ordering : U32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <typename T>
bool compare(T a, T b, Variant accepted) {
  const U32 outcome = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (outcome & accepted.value) != 0;
}

template <typename F, typename Result, typename... Sources>
struct LaneLoop {
  template <typename T, size_t kPosition>
  static T fetch(const Ports& ports, size_t first, U32 lane) {
    if constexpr (std::is_same_v<T, bool>) {
      return static_cast<U32>(ports.mask >> first) >> lane & 1;
    } else if constexpr (std::is_same_v<T, LaneNumber>) {
      return {static_cast<U32>(first) + lane};
    } else if constexpr (std::is_same_v<T, Variant>) {
      return {ports.variant};
    } else if constexpr (sizeof(T) == 8) {
      return from_bits<T>((ports.in[kPosition][0] + first)[lane] |
                          U64{(ports.in[kPosition][1] + first)[lane]} << 32);
    } else {
      return from_bits<T>((ports.in[kPosition][0] + first)[lane]);
    }
  }

  // Returns the flag.
  template <typename T>
  static bool put(const Ports& ports, size_t first, U32 lane, T result) {
    if constexpr (std::is_same_v<T, bool>) {
      return result;
    } else if constexpr (kHasFlag<T>) {
      put(ports, first, lane, result.value);
      return result.flag;
    } else {
      (ports.out[0] + first)[lane] = to_bits(result);
      if constexpr (sizeof(T) == 8) (ports.out[1] + first)[lane] = to_bits(result) >> 32;
      return false;
    }
  }

  template <size_t... kPositions>
  static U64 run(const Ports ports, U32 lanes, std::index_sequence<kPositions...>) {
    U64 all_flags = 0;
    for (size_t first = 0; first < lanes; first += 32) {
      U32 flags = 0;
#pragma GCC ivdep
#pragma GCC unroll 4
      for (U32 lane = 0; lane < 32; ++lane) {
        const Result result = F{}(fetch<Sources, kPositions>(ports, first, lane)...);
        flags |= U32{put(ports, first, lane, result)} << lane;
      }
      all_flags |= U64{flags} << first;
    }
    return all_flags;
  }

  [[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2")]] static U64 avx2(const Ports& ports,
                                                                     U32 lanes) {
    return run(ports, lanes, std::index_sequence_for<Sources...>());
  }

  // Cold, so that the compiler spends little time on it.
  [[gnu::flatten, gnu::cold]] static U64 baseline(const Ports& ports, U32 lanes) {
    return run(ports, lanes, std::index_sequence_for<Sources...>());
  }
};

class VectorOps {
 public:
  static const VectorOps& all();

  // The saturating form of an integer operation has the name of the plain one plus "+clamp".
  const VectorOp* find(const std::string& name) const;

  // Defines v_<name> for each of the space-separated names, with the current type in place of `*`.
  template <typename F>
  void add(std::string_view names, F) {
    insert(names, describe(&F::operator()));
  }

  // Defines v_cmp_<predicate>_* and v_cmpx_<predicate>_*. `predicates` is in order of Variant.
  template <typename T>
  void add_compares(std::string_view predicates) {
    const auto lambda = [](T a, T b, Variant accepted) { return compare(+a, +b, accepted); };
    insert_compares(predicates, describe(&decltype(lambda)::operator()));
  }

  void set_type(std::string_view type) { type_ = type; }

 private:
  VectorOps();

  template <typename F, typename Result, typename... Sources>
  VectorOp describe(Result (F::*)(Sources...) const) const {
    using Loop = LaneLoop<F, Result, Sources...>;
    return {has_avx2_ ? Loop::avx2 : Loop::baseline,
            kFormatOf<Result>,
            {kFormatOf<Sources>...},
            (std::is_same_v<Sources, bool> || ...),
            kHasFlag<Result>};
  }

  void insert(std::string_view names, const VectorOp& op);
  void insert_compares(std::string_view predicates, VectorOp op);

  bool has_avx2_;
  std::string_view type_;
  std::unordered_map<std::string, VectorOp> ops_;
};

void add_integer_ops(VectorOps& ops);
void add_float_ops(VectorOps& ops);
void add_extrema(VectorOps& ops);
void add_dot_products(VectorOps& ops);
void add_conversions(VectorOps& ops);

}  // namespace kermes::sim::isa
