// Eight threads at once. This also runs on two simulated cards, and under the sanitisers.

#include <atomic>
#include <thread>

#include "pjrt/program_test.h"

namespace kermes::pjrt {
namespace {

constexpr int kThreads = 8, kRounds = 6;

std::string add_in_place(int amount) {
  return R"(
func.func @main(%x: tensor<4xi32> {tf.aliasing_output = 0 : i32}) -> tensor<4xi32> {
  %amount = stablehlo.constant dense<)" +
         std::to_string(amount) + R"(> : tensor<4xi32>
  %0 = stablehlo.add %x, %amount : tensor<4xi32>
  return %0 : tensor<4xi32>
})";
}

void on_many_threads(const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&work, thread] { EXPECT_NO_THROW(work(thread)); });
  }
}

TEST_F(ProgramTest, ThreadsCompileRunDonateAndDelete) {
  PJRT_LoadedExecutable* twice = compile(kDouble);
  PJRT_Buffer* shared = upload();
  on_many_threads([&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      // Pairs of threads compile the same kernel, each for a device of its own choosing.
      int amount = thread / 2 * kRounds + round;
      PJRT_LoadedExecutable* add = compile(add_in_place(amount));
      PJRT_Device* where = device(thread / 4);
      PJRT_Buffer* first = run(twice, shared);
      PJRT_Buffer* donated = first;
      if (where != device(0)) {
        donated = keep(call(api().PJRT_Buffer_CopyToDevice, {.buffer = first, .dst_device = where})
                           .dst_buffer);
      }
      PJRT_Buffer* result = run(add, run(add, donated, where), where);
      call(api().PJRT_Buffer_Delete, {.buffer = first});
      call(api().PJRT_LoadedExecutable_Delete, {.executable = add});
      EXPECT_TRUE(call(api().PJRT_Buffer_IsDeleted, {.buffer = donated}).is_deleted);
      Ints expected = doubled;
      for (int32_t& value : expected) value += 2 * amount;
      EXPECT_EQ(download(result), expected);
      call(api().PJRT_Buffer_Delete, {.buffer = result});
    }
  });
  EXPECT_EQ(download(shared), values);
}

TEST_F(ProgramTest, OneOfTheThreadsThatDonateABufferGetsIt) {
  PJRT_LoadedExecutable* add = compile(add_in_place(1));
  for (int round = 0; round < kRounds; ++round) {
    PJRT_Buffer* contested = upload();
    std::atomic<int> winners = 0;
    on_many_threads([&](int) {
      try {
        EXPECT_EQ(download(run(add, contested)), (Ints{2, 3, 4, 5}));
        ++winners;
      } catch (const Failure& failure) {
        EXPECT_EQ(failure.code, PJRT_Error_Code_INVALID_ARGUMENT) << failure.what();
      }
    });
    EXPECT_EQ(winners, 1);
  }
}

}  // namespace
}  // namespace kermes::pjrt
