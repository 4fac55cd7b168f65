// It runs on the best device there is, as those in device.cc do.
#include <gtest/gtest.h>

#include <numeric>

#include "kernel/builder.h"
#include "runtime/backend.h"
#include "runtime/discovery/vendors.h"
#include "runtime/stream.h"

namespace kermes::runtime {
namespace {

// No thread writes the word that it reads, so only the barriers keep that read within the loop.
TEST(FullBarrier, ShowsAThreadWhatTheOthersWrote) {
  std::shared_ptr<Device> device = open_devices(read_options())[0];
  if (device->info().is_host) GTEST_SKIP() << "the host has no barriers";
  constexpr int kThreads = 128, kTrips = 5;
  kernel::Builder b("pass_down", ir::ElementType::I64);
  kernel::ArrayRef array = b.argument("words", ir::ElementType::I32, kThreads + 1);
  ir::Index thread = b.thread_id(kThreads);
  b.loop(kTrips, [&](const ir::Index&) {
    kernel::Value neighbours = b.load(array, thread + 1);
    b.full_barrier();
    b.store(array, thread, neighbours);
    b.full_barrier();
  });

  std::vector<int32_t> words(kThreads + 1);
  std::iota(words.begin(), words.end(), 0);
  Buffer buffer = device->upload(words.data(), sizeof(int32_t) * words.size());
  Backend& backend = device->backend();
  KernelPtr kernel = backend.load(backend.target().generate(b.finish()));
  void* address = buffer.memory->address();
  buffer.ready = device->stream().submit({buffer.ready}, Stream::Length::Long,
                                         [&] { backend.launch(*kernel, {&address, 1}); });
  ASSERT_EQ(device->download(buffer, words.data()).wait(), nullptr);
  for (int i = 0; i <= kThreads; ++i) EXPECT_EQ(words[i], std::min(i + kTrips, kThreads));
}

}  // namespace
}  // namespace kermes::runtime
