// Control flow, memory accesses, and the quality of the host's code.

#include <sys/mman.h>

#include <numeric>
#include <thread>

#include "codegen/harness.h"
#include "support/error.h"

namespace kermes::codegen {
namespace {

constexpr ElementType kF32 = ElementType::F32;
constexpr ElementType kI32 = ElementType::I32;
constexpr ElementType kI64 = ElementType::I64;

// A page that holds 0, 1, 2, ... between two that cannot be touched.
class GuardedPage {
 public:
  static constexpr int kBytes = 4096;
  static constexpr int kSize = kBytes / sizeof(int32_t);

  GuardedPage() {
    mprotect(data(), kBytes, PROT_READ | PROT_WRITE);
    std::iota(data(), data() + kSize, 0);
  }
  ~GuardedPage() { munmap(start_, 3 * kBytes); }
  int32_t* data() const { return static_cast<int32_t*>(start_) + kSize; }

 private:
  void* start_ = mmap(nullptr, 3 * kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

// Reads the page at `offset` of each of `size` positions, and expects -1 where that is outside.
void check_reads(int size, int lanes, const std::function<Index(Index)>& offset, bool in_place) {
  Builder b("reads", kI64);
  ArrayRef x = b.argument("x", kI32, GuardedPage::kSize);
  ArrayRef out = b.argument("out", kI32, size);
  Index group = b.group_id(size / lanes);
  Index at = group * lanes + b.lanes(lanes);
  Value inside = b.both(b.less(-1, offset(at)), b.less(offset(at), GuardedPage::kSize));
  Value value =
      b.math(Opcode::Select, {inside, b.load(x, offset(at), inside), b.constant(kI32, -1)});
  b.store(out, at, value);
  if (in_place) b.when(b.less(group, 1), [&] { b.store(x, 1, b.constant(kI32, 1)); });
  kernel::Kernel kernel = b.finish();

  for (const Setting& setting :
       {Setting{host::detect_cpu()}, Setting{sse2()}, on_card("gfx1100", lanes, 1)}) {
    GuardedPage page;
    std::vector<int32_t> actual(size);
    run(kernel, setting, {page.data(), actual.data()});
    for (int i = 0; i < size; ++i) {
      int64_t wanted = offset(i).offset();
      ASSERT_EQ(actual[i], wanted >= 0 && wanted < GuardedPage::kSize ? wanted : -1)
          << "at " << i << " on " << setting.name() << " of\n"
          << to_string(kernel);
    }
  }
}

TEST(Lowering, ReadsReachTheEdgesAndNoFurther) {
  constexpr int kSize = 120;
  for (int lanes : {1, 3, 8}) {
    for (int stride : {-5, -2, -1, 1, 2, 5}) {
      int reach = stride * (kSize - 1);
      int lowest = -std::min(reach, 0);
      int highest = GuardedPage::kSize - 1 - std::max(reach, 0);
      for (int first : {lowest - 13, lowest, highest, highest + 13}) {
        check_reads(kSize, lanes, [&](const Index& i) { return i * stride + first; }, false);
      }
    }
    for (bool in_place : {false, true}) {
      check_reads(kSize, lanes, [](const Index& i) { return i / 2 + 964; }, in_place);
      check_reads(kSize, lanes, [](const Index& i) { return i % 7 * 200 + i / 7 - 5; }, in_place);
    }
  }
}

TEST(Lowering, LoopsBranchesAndVariables) {
  // For each n, the Collatz steps to 1, and the sum of what is below n - 2.
  constexpr int kSize = 8;
  Builder b("control", kI32);
  ArrayRef out = b.argument("out", kI32, 2 * kSize);
  Index group = b.group_id(kSize);
  auto number = [&](int value) { return b.constant(kI32, value); };
  auto update = [&](Value variable, Opcode op, Value y) {
    b.set(variable, b.math(op, {b.get(variable), y}));
  };
  Value n = b.variable(b.value_of(group + 1));
  Value steps = b.variable(number(0));
  b.repeat([&] {
    b.when(
        b.convert(b.math(Opcode::And, {b.get(n), number(1)}), ElementType::Bool),
        [&] { b.set(n, b.mul_add(b.get(n), number(3), number(1))); },
        [&] { update(n, Opcode::Div, number(2)); });
    update(steps, Opcode::Add, number(1));
    return b.math(Opcode::NotEqual, {b.get(n), number(1)});
  });
  b.store(out, group, b.get(steps));
  Value sum = b.variable(number(0));
  b.loop(group - 1, [&](const Index& i) { update(sum, Opcode::Add, b.value_of(i)); });
  b.store(out, group + kSize, b.get(sum));

  kernel::Kernel kernel = b.finish();
  for (const Setting& setting : {Setting{host::detect_cpu()}, on_card("gfx942", 1, 1)}) {
    std::vector<int32_t> actual(2 * kSize);
    run(kernel, setting, {actual.data()});
    EXPECT_EQ(actual, (std::vector{3, 1, 7, 2, 5, 8, 16, 3, 0, 0, 0, 1, 3, 6, 10, 15}));
  }
}

TEST(Lowering, SharedArraysLieApartInScratchMemory) {
  Builder b("shared", kI64);
  ArrayRef out = b.argument("out", kI32, 5);
  ArrayRef flags = b.shared("flags", ElementType::Bool, 5);
  ArrayRef numbers = b.shared("numbers", kI32, 17);
  b.loop(5, [&](const Index& i) { b.store(flags, i, b.less(i, 3)); });
  b.loop(17, [&](const Index& i) { b.store(numbers, i, b.convert(b.value_of(i * 10), kI32)); });
  b.prefetch(numbers, 1000);
  Index lane = b.lanes(5);
  Value tail = b.load(numbers, lane + 12);
  Value mixed = b.shuffle(b.load(numbers, lane), tail, {9, 0, 5, 4, 4});
  b.store(out, lane, b.math(Opcode::Select, {b.load(flags, lane), mixed, b.extract(tail, 1)}));
  kernel::Kernel kernel = b.finish();

  EXPECT_EQ(host::compile(kernel, sse2()).scratch_bytes, 64 + 128);
  std::vector<int32_t> actual(5);
  run(kernel, {sse2()}, {actual.data()});
  EXPECT_EQ(actual, (std::vector{160, 0, 120, 130, 130}));
}

TEST(Lowering, AGemmTileKeepsItsSumsInRegisters) {
  Builder b("gemm", kI64);
  ArrayRef left = b.argument("left", kF32, 6 * 256);
  ArrayRef right = b.argument("right", kF32, 16 * 256);
  ArrayRef out = b.argument("out", kF32, 6 * 16);
  Index lane = b.lanes(8);
  Values sums;
  for (int i = 0; i < 12; ++i) sums.push_back(b.variable(b.constant(kF32, 0, 8)));
  b.loop(256, [&](const Index& k) {
    Values columns{b.load(right, k * 16 + lane), b.load(right, k * 16 + 8 + lane)};
    for (int i = 0; i < 12; ++i) {
      b.set(sums[i], b.mul_add(b.load(left, k * 6 + i / 2), columns[i % 2], b.get(sums[i])));
    }
  });
  for (int i = 0; i < 12; ++i) b.store(out, lane + i * 8, b.get(sums[i]));
  kernel::Kernel kernel = b.finish();

  for (const char* name : {"haswell", "znver3"}) {
    std::string text = assembly(kernel, {name, avx2().features});
    size_t top = text.find(".LBB0_1:");
    std::string loop = text.substr(top, text.find("\tjne", top) - top);
    SCOPED_TRACE(text);
    EXPECT_EQ(count(loop, "vfmadd231ps"), 12);
    EXPECT_EQ(count(loop, "vbroadcastss"), 6);
    EXPECT_EQ(count(loop, "\n\tv"), 12 + 6 + 2);
    EXPECT_LE(count(loop, "\n\t"), 12 + 6 + 2 + 3);  // Two pointers and a comparison.
  }
}

TEST(Lowering, ConversionsStayInVectors) {
  const ElementType types[] = {ElementType::Bool, ElementType::I8,  ElementType::U16,  kI32,
                               ElementType::U32,  ElementType::F16, ElementType::BF16, kF32,
                               ElementType::F64};
  for (ElementType from : types) {
    kernel::Kernel kernel = map_kernel(from, 64, 8, [&](Builder& b, Value x, Value) {
      Values results;
      for (ElementType to : types) results.push_back(b.convert(x, to));
      return results;
    });
    std::string text = assembly(kernel, avx2());
    for (const char* scalar : {"2si", "cvtsi2", "ss2sd", "sd2ss", "pinsr", "pextr", "call"}) {
      EXPECT_EQ(count(text, scalar), 0) << scalar << " from " << to_string(from);
    }
  }
}

TEST(Lowering, OnlyMulAddIsFused) {
  auto separate = [](Builder& b, Value x, Value y) {
    return Values{b.math(Opcode::Add, {b.math(Opcode::Mul, {x, y}), y})};
  };
  EXPECT_EQ(count(assembly(map_kernel(kF32, 64, 8, separate), avx2()), "vfmadd"), 0);
}

TEST(Lowering, AMalformedKernelIsAnError) {
  auto mismatched = [](Builder& b, Value x, Value y) {
    return Values{b.math(Opcode::Add, {b.convert(x, ElementType::F64), y})};
  };
  EXPECT_THROW(host::compile(map_kernel(kF32, 8, 1, mismatched), sse2()), Error);
  Builder b("gpu_only", kI64);
  b.barrier();
  EXPECT_THROW(host::compile(b.finish(), sse2()), Error);
}

TEST(Lowering, AFatalErrorInLlvmIsThrown) {
  // LLVM has no 64-bit code for this processor, and would exit.
  EXPECT_THROW(host::compile(Builder("empty", kI64).finish(), {"i486"}), Error);
  EXPECT_NE(host::compile(Builder("empty", kI64).finish(), sse2()).file, "");
}

TEST(Lowering, CodeIsUnmappedWithItsOwner) {
  host::Function function(host::compile(Builder("empty", kI64).finish(), sse2()).file, "empty");
  auto* page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(function.entry) & -4096);
  EXPECT_EQ(msync(page, 1, MS_ASYNC), 0);
  function.code.reset();
  EXPECT_EQ(msync(page, 1, MS_ASYNC), -1);
}

TEST(Lowering, CompilesOnManyThreadsAtOnce) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([thread] {
      for (int round = 0; round < 10; ++round) {
        Scalars x{Scalar::of(kF32, thread)};
        auto add = [&](Builder& b, Value a, Value) {
          return Values{b.math(Opcode::Add, {a, b.constant(kF32, round)})};
        };
        EXPECT_EQ(map(on_host(sse2(), 4), x, x, add)[0][0].as_double(), thread + round);
      }
    });
  }
}

}  // namespace
}  // namespace kermes::codegen
