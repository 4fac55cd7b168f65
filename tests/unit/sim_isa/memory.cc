// Loads, stores and atomics, in every address space.
#include <algorithm>
#include <numeric>

#include "sim_isa/differential.h"

namespace kermes::sim::isa {
namespace {

using Words = std::vector<uint32_t>;

class Memory : public CardTest {};
KERMES_TEST_ON_FAMILIES(Memory, "gfx900", "gfx942", "gfx1100", "gfx1201");

// Ways to reach 64 bytes that are a work-item's own, as %p of type `pointer`.
struct Place {
  std::string pointer;
  std::string setup;
};

std::vector<Place> places() {
  const std::string global = "%g = getelementptr [64 x i8], ptr addrspace(1) %spare, i32 %i\n";
  const std::string lds = "%g = getelementptr [64 x i8], ptr addrspace(3) @lds, i32 %i\n";
  const std::string scratch = "%g = alloca [64 x i8], align 16, addrspace(5)\n";
  std::vector<Place> result;
  for (const auto& [space, setup] : {std::pair("1", global), {"3", lds}, {"5", scratch}}) {
    const std::string pointer = fill_in("ptr addrspace($n)", {{"n", space}});
    const std::map<std::string, std::string> names = {{"P", pointer}};
    result.push_back({pointer, setup + fill_in("%p = getelementptr i8, $P %g, i32 0", names)});
    // The empty statement hides from LLVM where the flat pointer came from.
    result.push_back({"ptr", setup + fill_in(R"(
      %f = addrspacecast $P %g to ptr
      %p = call ptr asm "", "=v,0"(ptr %f))",
                                             names)});
  }
  return result;
}

// A kernel of 96 work-items. Each has a slot of 64 bytes at %slot, and another at %p.
std::string kernel(const std::string& name, const Place& place, const std::string& body) {
  return "define amdgpu_kernel void @" + name +
         R"((ptr addrspace(1) %slots, ptr addrspace(1) %spare) {
      %i = call i32 @llvm.amdgcn.workitem.id.x()
      %slot = getelementptr [64 x i8], ptr addrspace(1) %slots, i32 %i
    )" + place.setup +
         fill_in(body, {{"P", place.pointer}}) + "\n ret void\n}\n";
}

constexpr uint32_t kItems = 96;
constexpr char kLds[] = "@lds = addrspace(3) global [6144 x i8] poison, align 16\n";

TEST_P(Memory, EveryWidthGoesThereAndBack) {
  const std::vector<std::pair<std::string, int>> types = {
      {"i8", 1},         {"i16", 2},        {"i32", 4},       {"i64", 8},
      {"<3 x i32>", 12}, {"<4 x i32>", 16}, {"<8 x i32>", 32}};
  std::string ir = kLds;
  std::vector<int> sizes;
  for (const Place& place : places()) {
    for (const auto& [type, size] : types) {
      for (const char* alignment : {"4", "16"}) {
        ir += kernel("k" + std::to_string(sizes.size()), place,
                     fill_in(R"(
          %v = load $T, ptr addrspace(1) %slot
          %q = getelementptr i8, $P %p, i32 16
          store volatile $T %v, $P %q, align $A
          %w = load volatile $T, $P %q, align $A
          %to = getelementptr i8, ptr addrspace(1) %slot, i32 32
          store $T %w, ptr addrspace(1) %to)",
                             {{"T", type}, {"A", alignment}}));
        sizes.push_back(size);
      }
    }
  }
  card_.compile(ir);
  for (size_t n = 0; n < sizes.size(); ++n) {
    std::vector<uint8_t> bytes(64 * kItems);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 251;
    const std::span slots = card_.upload(bytes);
    ASSERT_TRUE(card_.runs("k" + std::to_string(n), {kItems, kItems},
                           {slots.data(), card_.upload(bytes).data()}));
    for (size_t i = 0; i < kItems; ++i) std::copy_n(&bytes[64 * i], sizes[n], &bytes[64 * i + 32]);
    EXPECT_TRUE(std::ranges::equal(slots, bytes)) << "kernel " << n;
  }
}

TEST_P(Memory, NarrowLoadsExtendOrFillAHalf) {
  std::string ir = kLds;
  int count = 0;
  for (const Place& place : places()) {
    ir += kernel("k" + std::to_string(count++), place, R"(
      %v = load <2 x i16>, ptr addrspace(1) %slot
      %low = extractelement <2 x i16> %v, i32 0
      %high = extractelement <2 x i16> %v, i32 1
      %q = getelementptr i8, $P %p, i32 8
      store volatile i16 %high, $P %p
      store volatile i16 %low, $P %q
      call void asm sideeffect "", "v,~{memory}"($P %p)
      %byte = load i8, $P %p
      %short = load i16, $P %q
      %wide_byte = sext i8 %byte to i16
      %half = insertelement <2 x i16> poison, i16 %short, i32 0
      %both = insertelement <2 x i16> %half, i16 %wide_byte, i32 1
      store <2 x i16> %both, ptr addrspace(1) %slot
      %again = load volatile i16, $P %p
      %word = sext i16 %again to i32
      %to = getelementptr i32, ptr addrspace(1) %slot, i32 1
      store i32 %word, ptr addrspace(1) %to)");
  }
  card_.compile(ir);
  for (int n = 0; n < count; ++n) {
    const std::span slots = card_.upload(Words(16 * kItems, 0x8192a3b4));
    ASSERT_TRUE(card_.runs("k" + std::to_string(n), {kItems, kItems},
                           {slots.data(), card_.upload(Words(16 * kItems)).data()}));
    EXPECT_EQ(slots[16 * 70], 0xff92a3b4) << n;
    EXPECT_EQ(slots[16 * 70 + 1], 0xffff8192) << n;
  }
}

TEST_P(Memory, TwoAddressesAtOnce) {
  card_.assemble(R"(
    s_load_dwordx2 s[2:3], s[0:1], 0
    v_mov_b32 v4, 10
    v_mov_b32 v5, 11
    v_mov_b32 v6, 12
    v_mov_b32 v7, 13
    ds_write2_b32 v0, v4, v5 offset0:1 offset1:128
    ds_write2st64_b64 v0, v[4:5], v[6:7] offset0:2 offset1:3
    v_mov_b32 v8, -252
    ds_read2st64_b32 v[8:9], v8 offset0:1 offset1:5
    ds_read2_b64 v[10:13], v0 offset0:192 offset1:64
    s_waitcnt lgkmcnt(0)
    global_store_dwordx4 v0, v[8:11], s[2:3]
    global_store_dword v0, v12, s[2:3] offset:16)",
                 2048);
  const std::span out = card_.upload(Words(5));
  ASSERT_TRUE(card_.runs("k", {1, 1}, {out.data()}));
  EXPECT_EQ(Words(out.begin(), out.end()), (Words{10, 11, 12, 13, 11}));
}

// All work-items update one cell, which starts as `initial`, with their own numbers less 40.
TEST_P(Memory, ContendedAtomics) {
  struct Case {
    std::string op;
    std::string type;
    double initial;
    double expected;
  };
  std::vector<Case> cases;
  for (const char* type : {"i16", "i32", "i64"}) {
    cases.insert(cases.end(), {{"add", type, 1, 721},
                               {"sub", type, 1, -719},
                               {"max", type, 1, 55},
                               {"min", type, 1, -40},
                               {"umax", type, 1, -1},
                               {"umin", type, 1, 0},
                               {"and", type, -1, 0},
                               {"or", type, 0, -1},
                               {"xor", type, 5, 5}});
  }
  for (const char* type : {"half", "float", "double"}) {
    cases.insert(cases.end(),
                 {{"fadd", type, 1, 721}, {"fmax", type, 1, 55}, {"fmin", type, 1, -40}});
  }
  std::string ir = kLds;
  for (size_t n = 0; n < cases.size(); ++n) {
    const bool is_float = cases[n].op[0] == 'f';
    for (const std::string space : {"1", "3"}) {
      ir += fill_in(R"(
        define amdgpu_kernel void @k$name(ptr addrspace(1) %out, ptr addrspace(1) %spare) {
          %i = call i32 @llvm.amdgcn.workitem.id.x()
          %n = sub i32 %i, 40
          %real = sitofp i32 %n to double
          %v = $from double %real to $T
          %start = load double, ptr addrspace(1) %out
          %initial = $from double %start to $T
          %first = icmp eq i32 %i, 0
          br i1 %first, label %set, label %update
        set:
          store $T %initial, $cell
          br label %update
        update:
          fence syncscope("workgroup") release
          call void @llvm.amdgcn.s.barrier()
          fence syncscope("workgroup") acquire
          atomicrmw $op $cell, $T %v syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !{}, !amdgpu.ignore.denormal.mode !{}
          fence syncscope("workgroup") release
          call void @llvm.amdgcn.s.barrier()
          fence syncscope("workgroup") acquire
          %end = load $T, $cell
          %wide = $back $T %end to double
          store double %wide, ptr addrspace(1) %out
          ret void
        })",
                    {{"name", std::to_string(n) + "_" + space},
                     {"T", cases[n].type},
                     {"op", cases[n].op},
                     {"cell", space == "1" ? "ptr addrspace(1) %spare" : "ptr addrspace(3) @lds"},
                     {"from", !is_float                   ? "fptosi"
                              : cases[n].type == "double" ? "bitcast"
                                                          : "fptrunc"},
                     {"back", !is_float                   ? "sitofp"
                              : cases[n].type == "double" ? "bitcast"
                                                          : "fpext"}});
    }
  }
  card_.compile(ir);
  for (size_t n = 0; n < cases.size(); ++n) {
    for (const std::string space : {"1", "3"}) {
      SCOPED_TRACE(cases[n].op + " " + cases[n].type + " in address space " + space);
      const std::span out = card_.upload(std::vector{cases[n].initial});
      EXPECT_TRUE(card_.runs("k" + std::to_string(n) + "_" + space, {kItems, kItems},
                             {out.data(), card_.upload(Words(2)).data()}));
      EXPECT_EQ(out[0], cases[n].expected);
    }
  }
}

TEST_P(Memory, AtomicsReturnTheOldValue) {
  std::string ir = kLds;
  int count = 0;
  for (const Place& place : places()) {
    if (place.setup.find("alloca") != std::string::npos) continue;
    ir += kernel("k" + std::to_string(count++), place, R"(
      store volatile i64 5, $P %p
      %miss = cmpxchg $P %p, i64 4, i64 6 monotonic monotonic
      %hit = cmpxchg $P %p, i64 5, i64 7 monotonic monotonic
      %a = atomicrmw xchg $P %p, i64 9 monotonic
      %b = atomicrmw uinc_wrap $P %p, i64 9 syncscope("agent") monotonic
      %c = atomicrmw udec_wrap $P %p, i64 3 syncscope("agent") monotonic
      %d = load volatile i64, $P %p
      %v0 = insertelement <4 x i64> poison, i64 %a, i32 0
      %v1 = insertelement <4 x i64> %v0, i64 %b, i32 1
      %v2 = insertelement <4 x i64> %v1, i64 %c, i32 2
      %v3 = insertelement <4 x i64> %v2, i64 %d, i32 3
      store <4 x i64> %v3, ptr addrspace(1) %slot)");
  }
  card_.compile(ir);
  for (int n = 0; n < count; ++n) {
    const std::span slots = card_.upload(std::vector<int64_t>(8 * kItems));
    ASSERT_TRUE(card_.runs("k" + std::to_string(n), {kItems, kItems},
                           {slots.data(), card_.upload(Words(16 * kItems)).data()}));
    EXPECT_EQ(std::vector(&slots[8 * 70], &slots[8 * 70 + 4]), (std::vector<int64_t>{7, 9, 0, 3}))
        << n;
  }
}

}  // namespace
}  // namespace kermes::sim::isa
