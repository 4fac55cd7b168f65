// Whole kernels with divergent loops, calls, long branches, barriers and spills.
#include <numeric>

#include "sim_isa/differential.h"

namespace kermes::sim::isa {
namespace {

using Words = std::vector<uint32_t>;

class Control : public CardTest {};
KERMES_TEST_ON_FAMILIES(Control, "gfx908", "gfx942", "gfx1010", "gfx1100", "gfx1100_wave64",
                        "gfx1201");

TEST_P(Control, DivergentLoop) {
  expect_same_as_host(card_, {{"i32", R"(
      %start = and i32 %a, 63
      br label %entry
    entry:
      br label %loop
    loop:
      %n = phi i32 [%start, %entry], [%half, %even], [%next, %odd]
      %r = phi i32 [%b, %entry], [%sum, %even], [%product, %odd]
      %finished = icmp ult i32 %n, 2
      br i1 %finished, label %done, label %step
    step:
      %is_odd = trunc i32 %n to i1
      br i1 %is_odd, label %odd, label %even
    odd:
      %triple = mul i32 %n, 3
      %next = add i32 %triple, 1
      %product = mul i32 %r, %n
      br label %loop
    even:
      %half = lshr i32 %n, 1
      %sum = add i32 %r, %c
      br label %loop
    done:)"}});
}

TEST_P(Control, CallsAndLongBranches) {
  card_.compile(R"(
    define internal i32 @digit(i32 %n) noinline {
      %table = alloca <4 x i32>, addrspace(5)
      store volatile <4 x i32> <i32 3, i32 1, i32 4, i32 5>, ptr addrspace(5) %table
      %p = getelementptr i32, ptr addrspace(5) %table, i32 %n
      %r = load volatile i32, ptr addrspace(5) %p
      ret i32 %r
    }
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %skip = icmp eq i32 %group, 0
      br i1 %skip, label %far, label %near
    near:
      call void asm sideeffect ".space 140000", ""()
      br label %far
    far:
      %i = call i32 @llvm.amdgcn.workitem.id.x()
      %r = call i32 @digit(i32 %i)
      %p = getelementptr i32, ptr addrspace(1) %out, i32 %i
      store i32 %r, ptr addrspace(1) %p
      ret void
    })");
  const std::span out = card_.upload(Words(4));
  ASSERT_TRUE(card_.runs("k", {4, 4}, {out.data()}));
  EXPECT_EQ(Words(out.begin(), out.end()), (Words{3, 1, 4, 5}));
}

TEST_P(Control, TreeReductionThroughSharedMemory) {
  card_.compile(R"(
    @lds = addrspace(3) global [256 x i32] poison
    define amdgpu_kernel void @k(ptr addrspace(1) %values) {
    entry:
      %group = call i32 @llvm.amdgcn.workgroup.id.x()
      %i = call i32 @llvm.amdgcn.workitem.id.x()
      %p = getelementptr [256 x i32], ptr addrspace(1) %values, i32 %group, i32 %i
      %own = getelementptr i32, ptr addrspace(3) @lds, i32 %i
      %v = load i32, ptr addrspace(1) %p
      store i32 %v, ptr addrspace(3) %own
      br label %loop
    loop:
      %width = phi i32 [128, %entry], [%half, %next]
      fence syncscope("workgroup") release
      call void @llvm.amdgcn.s.barrier()
      fence syncscope("workgroup") acquire
      %works = icmp ult i32 %i, %width
      br i1 %works, label %add, label %next
    add:
      %other = getelementptr i32, ptr addrspace(3) %own, i32 %width
      %a = load i32, ptr addrspace(3) %own
      %b = load i32, ptr addrspace(3) %other
      %sum = add i32 %a, %b
      store i32 %sum, ptr addrspace(3) %own
      br label %next
    next:
      %half = lshr i32 %width, 1
      %finished = icmp eq i32 %width, 0
      br i1 %finished, label %done, label %loop
    done:
      %total = load i32, ptr addrspace(3) @lds
      store i32 %total, ptr addrspace(1) %p
      ret void
    })");
  Words numbers(512);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::span values = card_.upload(numbers);
  ASSERT_TRUE(card_.runs("k", {512, 256}, {values.data()}));
  for (size_t i = 0; i < 512; ++i) ASSERT_EQ(values[i], 255 * 128 + i / 256 * 65536) << i;
}

// More values are live across a barrier than a lane has registers.
TEST_P(Control, Spills) {
  constexpr uint32_t kLive = 80, kItems = 128;
  std::string loads, stores;
  for (uint32_t n = 0; n < kLive; ++n) {
    const std::map<std::string, std::string> names = {{"n", std::to_string(n)},
                                                      {"m", std::to_string(kLive - 1 - n)}};
    loads += fill_in(
        "%p$n = getelementptr i32, ptr addrspace(1) %row, i32 $n\n"
        "%v$n = load volatile i32, ptr addrspace(1) %p$n\n",
        names);
    stores += fill_in("store volatile i32 %v$m, ptr addrspace(1) %p$n\n", names);
  }
  card_.compile(R"(
    define amdgpu_kernel void @k(ptr addrspace(1) %values) "amdgpu-num-vgpr"="32" {
      %i = call i32 @llvm.amdgcn.workitem.id.x()
      %row = getelementptr [80 x i32], ptr addrspace(1) %values, i32 %i
    )" + loads + "call void @llvm.amdgcn.s.barrier()\n" +
                stores + "ret void }");
  Words numbers(kLive * kItems);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::span values = card_.upload(numbers);
  const Dispatch dispatch = card_.prepare("k", {kItems, kItems}, {values.data()});
  ASSERT_GT(dispatch.private_segment_bytes, 0);
  ASSERT_FALSE(card_.run(dispatch));
  for (size_t i = 0; i < values.size(); ++i)
    ASSERT_EQ(values[i], i / kLive * kLive + kLive - 1 - i % kLive);
}

}  // namespace
}  // namespace kermes::sim::isa
