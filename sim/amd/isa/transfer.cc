#include "isa/transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "isa/float_math.h"
#include "isa/small_floats.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

// Each has its spelling since gfx11 and those before.
constexpr struct {
  std::string_view words;
  uint32_t bytes;
  bool is_signed = false;
} kWidths[] = {
    {"u8 b8 ubyte byte", 1}, {"i8 sbyte", 1, true}, {"u16 b16 ushort short", 2},
    {"i16 sshort", 2, true}, {"b32 dword", 4},      {"b64 dwordx2", 8},
    {"b96 dwordx3", 12},     {"b128 dwordx4", 16},
};

template <typename T, typename F>
U64 update_as(U64 old, U64 data, U64) {
  return to_bits<T>(F{}(from_bits<T>(old), from_bits<T>(data)));
}

U16 add_bf16(U16 a, U16 b) { return to_bf16(from_bf16(a) + from_bf16(b)); }

using Update = decltype(Transfer::update);

template <typename T, Nans kRule>
Update extreme_update(std::string_view verb) {
  if (is_one_of(verb, "min fmin")) {
    return update_as<T, decltype([](T a, T b) { return extreme<false, kRule>(a, b); })>;
  }
  if (is_one_of(verb, "max fmax")) {
    return update_as<T, decltype([](T a, T b) { return extreme<true, kRule>(a, b); })>;
  }
  return nullptr;
}

template <typename T>
Update float_update(std::string_view verb, bool prefers_numbers) {
  if (verb == "add") return update_as<T, std::plus<>>;
  return prefers_numbers ? extreme_update<T, Nans::NumberWins>(verb)
                         : extreme_update<T, Nans::SignallingWins>(verb);
}

Update packed_add(bool is_bf16) {
  if (is_bf16) {
    return [](U64 a, U64 b, U64) -> U64 {
      return add_bf16(a, b) | U32{add_bf16(a >> 16, b >> 16)} << 16;
    };
  }
  return [](U64 old, U64 data, U64) -> U64 {
    const HalfPair a{U32(old)}, b{U32(data)};
    return pack(a.low() + b.low(), a.high() + b.high());
  };
}

// Unsigned operations work on zero-extended values, and so serve both widths.
Update unsigned_update(std::string_view verb) {
  static constexpr struct {
    std::string_view verbs;
    Update update;
  } kUpdates[] = {
      {"add", [](U64 a, U64 b, U64) { return a + b; }},
      {"sub", [](U64 a, U64 b, U64) { return a - b; }},
      {"rsub", [](U64 a, U64 b, U64) { return b - a; }},
      {"csub", [](U64 a, U64 b, U64) { return a >= b ? a - b : 0; }},
      {"cond", [](U64 a, U64 b, U64) { return a >= b ? a - b : a; }},
      {"and", [](U64 a, U64 b, U64) { return a & b; }},
      {"or", [](U64 a, U64 b, U64) { return a | b; }},
      {"xor", [](U64 a, U64 b, U64) { return a ^ b; }},
      {"min umin", [](U64 a, U64 b, U64) { return std::min(a, b); }},
      {"max umax", [](U64 a, U64 b, U64) { return std::max(a, b); }},
      {"inc", [](U64 a, U64 b, U64) { return a >= b ? 0 : a + 1; }},
      {"dec", [](U64 a, U64 b, U64) { return a == 0 || a > b ? b : a - 1; }},
      {"swap wrxchg storexchg", [](U64, U64 b, U64) { return b; }},
      {"cmpswap cmpst cmpstore", [](U64 a, U64 b, U64 expected) { return a == expected ? b : a; }},
  };
  for (const auto& entry : kUpdates) {
    if (is_one_of(verb, entry.verbs)) return entry.update;
  }
  return nullptr;
}

template <typename T>
Update signed_update(std::string_view verb) {
  if (verb.ends_with("min")) return update_as<T, decltype([](T a, T b) { return std::min(a, b); })>;
  return update_as<T, decltype([](T a, T b) { return std::max(a, b); })>;
}

std::optional<Transfer> decode_atomic(const Assembly& assembly, std::string_view verb,
                                      std::string_view type) {
  const bool wide = type == "x2" || type.ends_with("64");
  Transfer transfer{Intent::Atomic, wide ? 8U : 4U};
  if (assembly.has_word("2addr") || assembly.has_word("src2")) return std::nullopt;
  if (verb == "pk") {
    transfer.update = packed_add(type == "bf16");
  } else if (is_one_of(type, "f32 f64") || is_one_of(verb, "fmin fmax")) {
    const auto choose = wide ? float_update<double> : float_update<float>;
    transfer.update = choose(verb, assembly.has_word("num"));
  } else if (is_one_of(type, "i32 i64") || is_one_of(verb, "smin smax")) {
    transfer.update = wide ? signed_update<I64>(verb) : signed_update<I32>(verb);
  } else {
    transfer.update = unsigned_update(assembly.has_word("clamp") ? "csub" : verb);
  }
  return transfer.update ? std::optional(transfer) : std::nullopt;
}

template <typename T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <uint32_t kWords>
void move_words(const Transfer& transfer, Wave& wave, const Access& access) {
  Row* const rows = &wave.vgpr[transfer.result.value_or(transfer.data)];
  if (transfer.intent == Intent::Read) {
    for_each_lane(access.lanes, [&](uint32_t lane) {
      const auto words = load<std::array<U32, kWords>>(access.host[lane]);
#pragma GCC unroll 4
      for (uint32_t i = 0; i < kWords; ++i) rows[i][lane] = words[i];
    });
  } else {
    for_each_lane(access.lanes, [&](uint32_t lane) {
      std::byte* const to = access.host[lane];
#pragma GCC unroll 4
      for (uint32_t i = 0; i < kWords; ++i) std::memcpy(to + 4 * i, &rows[i][lane], 4);
    });
  }
}

template <typename T>
void move_narrow(const Transfer& transfer, Wave& wave, const Access& access) {
  Row& row = wave.vgpr[transfer.result.value_or(transfer.data)];
  const U32 shift = transfer.part == Part::High ? 16 : 0;
  const U32 written = transfer.part == Part::Whole ? ~0U : 0xffffU << shift;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    if (transfer.intent == Intent::Read) {
      row[lane] = (row[lane] & ~written) | (U32(load<T>(access.host[lane])) << shift & written);
    } else {
      const T value = row[lane] >> shift;
      std::memcpy(access.host[lane], &value, sizeof value);
    }
  });
}

// Atomic on the host too, for other queues and the host's own threads.
template <typename T>
void update_memory(const Transfer& transfer, Wave& wave, const Access& access) {
  constexpr bool kWide = sizeof(T) == 8;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    if (access.address[lane] % sizeof(T) != 0) {
      throw Stop{FaultKind::Memory, access.describe(lane) + ", which is not aligned",
                 access.address[lane]};
    }
    const auto read = [&](uint32_t index) -> T {
      return wave.vgpr[index][lane] | U64{wave.vgpr[index + kWide][lane]} << 32;
    };
    const T data = read(transfer.data);
    const T expected = read(transfer.expected);
    const std::atomic_ref<T> cell(*reinterpret_cast<T*>(access.host[lane]));
    T old = cell.load();
    while (!cell.compare_exchange_weak(old, transfer.update(old, data, expected))) {
    }
    if (!transfer.result) return;
    wave.vgpr[*transfer.result][lane] = old;
    if constexpr (kWide) wave.vgpr[*transfer.result + 1][lane] = old >> 32;
  });
}

}  // namespace

std::optional<Transfer> Transfer::decode(const Assembly& assembly) {
  const std::vector<std::string_view> words = split(assembly.name, "_");
  if (words.size() < 3) return std::nullopt;
  const bool loads = is_one_of(words[1], "load read read2 read2st64");
  if (!loads && !is_one_of(words[1], "store write write2 write2st64")) {
    return decode_atomic(assembly, words[words[1] == "atomic" ? 2 : 1], words.back());
  }
  Transfer transfer{loads ? Intent::Read : Intent::Write};
  for (size_t i = 2; i < words.size(); ++i) {
    const auto width = std::ranges::find_if(
        kWidths, [&](const auto& entry) { return is_one_of(words[i], entry.words); });
    if (width != std::end(kWidths)) {
      transfer.bytes = width->bytes;
      transfer.sign_extend = width->is_signed;
    } else if (!is_one_of(words[i], "d16 hi 2addr stride64")) {
      return std::nullopt;
    }
  }
  if (assembly.has_word("hi")) {
    transfer.part = Part::High;
  } else if (assembly.has_word("d16") || (!loads && transfer.bytes < 4)) {
    transfer.part = Part::Low;
  }
  return transfer;
}

void Transfer::run(Wave& wave, const Access& access) const {
  const auto mover = [&] {
    if (intent == Intent::Atomic) return bytes == 8 ? update_memory<U64> : update_memory<U32>;
    switch (bytes) {
      case 1:
        return sign_extend ? move_narrow<int8_t> : move_narrow<uint8_t>;
      case 2:
        return sign_extend ? move_narrow<I16> : move_narrow<U16>;
      case 4:
        return move_words<1>;
      case 8:
        return move_words<2>;
      case 12:
        return move_words<3>;
      default:
        return move_words<4>;
    }
  };
  mover()(*this, wave, access);
}

}  // namespace kermes::sim::isa
