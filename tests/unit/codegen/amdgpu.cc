#include <elf.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "codegen/amdgpu/compile.h"
#include "codegen/amdgpu/linker.h"
#include "codegen/harness.h"
#include "support/error.h"

namespace kermes::codegen {
namespace {

class Card : public testing::TestWithParam<const char*> {
 protected:
  std::string compile(const kernel::Kernel& kernel) const { return amdgpu::compile(kernel, gpu_); }

  std::string assembly(const kernel::Kernel& kernel) const {
    std::string text;
    amdgpu::compile(kernel, gpu_, [&](Stage stage, std::string_view contents) {
      if (stage == Stage::Assembly) text = contents;
    });
    return text;
  }

  kernel::Gpu gpu_ = kernel::find_gpu(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Amdgpu, Card, testing::Values("gfx942", "gfx1100"),
                         [](const auto& info) { return info.param; });

void expect_code_object(const std::string& bytes) {
  Elf64_Ehdr header;
  ASSERT_GT(bytes.size(), sizeof header);
  memcpy(&header, bytes.data(), sizeof header);
  EXPECT_EQ(header.e_type, ET_DYN);
  EXPECT_EQ(header.e_machine, EM_AMDGPU);
  EXPECT_EQ(header.e_ident[EI_ABIVERSION], 3);  // Code object version 5.
  EXPECT_GT(count(bytes, "map.kd"), 0);
}

kernel::Kernel unary(Opcode op, ElementType type) {
  return map_kernel(type, 64, 1,
                    [&](Builder& b, Value x, Value) { return Values{b.math(op, {x})}; });
}

TEST_P(Card, AsksOnlyForItsPointers) {
  std::string text = assembly(unary(Opcode::Tan, ElementType::F64));
  for (const std::string& line :
       {cat(".amdhsa_kernarg_size 24"), cat(".amdhsa_private_segment_fixed_size 0"),
        cat(".amdhsa_user_sgpr_dispatch_ptr 0"), cat(".amdhsa_user_sgpr_queue_ptr 0"),
        cat(".amdhsa_float_denorm_mode_32 3"), cat(".wavefront_size: ", gpu_.wave_size)}) {
    EXPECT_EQ(count(text, line), 1) << line << " is not in\n" << text;
  }
  EXPECT_EQ(count(text, "hidden_") + count(text, "s_swappc"), 0);
}

TEST_P(Card, EachDumpOfAssemblyIsWhole) {
  kernel::Kernel kernel = unary(Opcode::Exp, ElementType::F32);
  std::string first = assembly(kernel);
  EXPECT_LT(first.find("\t.text\n"), first.find("map:"));
  EXPECT_EQ(assembly(kernel), first);
}

// Only root may have a pipe of over 1 MiB.
TEST_P(Card, AnyUserLinksALargeObject) {
  constexpr uid_t kNobody = 65534;
  kernel::Kernel kernel = unary(Opcode::Exp, ElementType::F32);
  kernel.name = std::string(1 << 20, 'k') + kernel.name;
  std::string expected = compile(kernel), linked;
  bool was_root = geteuid() == 0 && seteuid(kNobody) == 0;
  EXPECT_NO_THROW(linked = compile(kernel));
  ASSERT_TRUE(!was_root || seteuid(0) == 0);
  expect_code_object(linked);
  EXPECT_TRUE(linked == expected);
  Elf64_Ehdr header;
  memcpy(&header, expected.data(), sizeof header);
  EXPECT_EQ(linked.size(), header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
  EXPECT_GT(linked.size(), 2 << 20);
}

TEST_P(Card, ThreadsCooperateOnEveryType) {
  constexpr int kThreads = 128;
  for (ElementType type : kAllTypes) {
    // Reverses x through shared memory, then swaps lanes. The second exchange must fail.
    Builder b("cooperate", ElementType::I32);
    ArrayRef x = b.argument("x", type, kThreads);
    ArrayRef tile = b.shared("tile", type, kThreads);
    Index thread = b.thread_id(kThreads);
    Value ours = b.load(x, thread);
    b.store(tile, thread, ours);
    b.barrier();
    Value theirs = b.exchange_lanes(b.load(tile, kThreads - 1 - thread), gpu_.wave_size / 2 + 1);
    Value old = b.compare_exchange(x, thread, ours, theirs);
    b.compare_exchange(x, thread, old, old);

    int size = byte_size(type);
    std::string before(kThreads * size, 0);
    for (size_t i = 0; i < before.size(); ++i) {
      before[i] = static_cast<char>(type == ElementType::Bool ? i % 3 == 0 : i * 37 + i / 7);
    }
    std::string after = before;
    run(b.finish(), {.gpu = gpu_}, {after.data()});
    for (int i = 0; i < kThreads; ++i) {
      int source = kThreads - 1 - (i ^ (gpu_.wave_size / 2 + 1));
      ASSERT_EQ(after.substr(i * size, size), before.substr(source * size, size))
          << to_string(type);
    }
  }
}

// This includes the targets that the bundled ROCr cannot load.
TEST(EveryTarget, ExchangesLanesAtEveryDistance) {
  constexpr int kThreads = 128;
  for (const kernel::Gpu& gpu : kernel::known_gpus()) {
    if (gpu.isa == kernel::Isa::Ptx) continue;
    Builder b("exchange", ElementType::I32);
    ArrayRef x = b.argument("x", ElementType::I32, gpu.wave_size * kThreads);
    Index thread = b.thread_id(kThreads);
    Value ours = b.load(x, thread);
    for (int distance = 1; distance < gpu.wave_size; ++distance) {
      Value theirs = b.exchange_lanes(ours, distance);
      b.store(x, thread + distance * kThreads, b.math(Opcode::Sub, {theirs, ours}));
    }
    std::vector<int> values(gpu.wave_size * kThreads);
    for (int i = 0; i < kThreads; ++i) values[i] = i * i;
    run(b.finish(), {.gpu = gpu}, {values.data()});
    for (int at = kThreads; at < std::ssize(values); ++at) {
      int i = at % kThreads, distance = at / kThreads;
      ASSERT_EQ(values[at], values[i ^ distance] - values[i]) << gpu.name << ' ' << distance;
    }
  }
}

TEST_P(Card, MovesAlignedVectorsWhole) {
  Builder b("wide", ElementType::I32);
  ArrayRef x = b.argument("x", ElementType::F32, 1024);
  ArrayRef tile = b.shared("tile", ElementType::F32, 1024);
  Index at = b.thread_id(256) * 4;
  b.store(tile, at + b.lanes(4), b.load(x, at + b.lanes(4)));
  b.barrier();
  b.store(x, at + b.lanes(4), b.load(tile, 1020 - at + b.lanes(4)));
  std::string text = assembly(b.finish());
  SCOPED_TRACE(text);
  EXPECT_EQ(count(text, "\tglobal_"), 2);
  EXPECT_EQ(count(text, "\tds_"), 2);
  EXPECT_EQ(count(text, "ds_read_b128") + count(text, "ds_load_b128"), 1);
}

TEST_P(Card, ReportsLlvmsErrorsAndCarriesOn) {
  Builder b("greedy", ElementType::I32);
  ArrayRef x = b.argument("x", ElementType::F32, 64);
  ArrayRef tile = b.shared("tile", ElementType::F32, 1 << 20);
  Index thread = b.thread_id(64);
  b.store(tile, thread, b.load(x, thread));
  b.barrier();
  b.store(x, thread, b.load(tile, 0));
  try {
    compile(b.finish());
    FAIL() << "4 MiB of shared memory was accepted";
  } catch (const Error& error) {
    EXPECT_EQ(count(error.what(), "compiling kernel greedy"), 1) << error.what();
    EXPECT_EQ(count(error.what(), "exceeds limit"), 1) << error.what();
  }
  expect_code_object(compile(unary(Opcode::Neg, ElementType::F32)));
}

TEST_P(Card, GivesTheSameCodeOnManyThreads) {
  kernel::Kernel kernel = unary(Opcode::Cbrt, ElementType::F32);
  std::string first = compile(kernel);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < 4; ++round) EXPECT_TRUE(compile(kernel) == first);
    });
  }
}

// Compilers are used again, and must remember nothing.
TEST_P(Card, CodeDoesNotDependOnWhatCameBefore) {
  const ElementType types[] = {ElementType::F32, ElementType::Bool, ElementType::I64};
  std::vector<std::string> first;
  for (ElementType type : types) first.push_back(compile(map_kernel(type, 64, 1, every_op)));
  for (int i = std::ssize(types); i-- > 0;) {
    EXPECT_TRUE(compile(map_kernel(types[i], 64, 1, every_op)) == first[i]) << i;
  }
}

// In a process of its own, because lld is unusable afterwards.
TEST(LinkerDeathTest, ThrowsWhereLldWouldExit) {
  auto link_rubbish = [] {
    try {
      amdgpu::link(std::string("\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\1\0", 18));
    } catch (const Error& error) {
      fputs(error.what(), stderr);
      _exit(42);
    }
  };
  EXPECT_EXIT(link_rubbish(), testing::ExitedWithCode(42), "linking a kernel: .*error");
}

}  // namespace
}  // namespace kermes::codegen
