// These run on the best device there is; tests/runtime/test_runtime.py runs them on simulated cards
// too.
#include <gtest/gtest.h>
#include <xmmintrin.h>

#include <array>
#include <csignal>
#include <cstring>
#include <latch>

#include "kernel/builder.h"
#include "runtime/backend.h"
#include "runtime/discovery/vendors.h"
#include "runtime/stream.h"
#include "runtime/stream_lock.h"
#include "support/thread_pool.h"
#include "thread_states.h"

namespace kermes::runtime {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr auto kLong = Stream::Length::Long;
using Bytes = std::vector<uint8_t>;

std::shared_ptr<Device> open(const OptionValues& options = {}) {
  return open_devices(read_options(options))[0];
}

std::shared_ptr<Device> open_with_limit(int64_t bytes, OptionValues options = {}) {
  double fraction = (bytes + 0.5) / open()->info().memory_bytes;
  options.emplace_back("memory_fraction", cat(fraction));
  return open(options);
}

Bytes pattern(int64_t size) {
  Bytes bytes(size);
  for (int64_t i = 0; i < size; ++i) bytes[i] = i % 251;
  return bytes;
}

Bytes contents(const Buffer& buffer) {
  Bytes bytes(buffer.memory->bytes());
  Event done = buffer.memory->device().download(buffer, bytes.data());
  if (const Error* error = done.wait()) throw Error(*error);
  return bytes;
}

// Launches a kernel that adds 1 to the word at `index`.
Event increment(const Buffer& buffer, int64_t index, int times = 1) {
  kernel::Builder builder("increment", ir::ElementType::I64);
  kernel::ArrayRef words = builder.argument("words", ir::ElementType::U32, index + 1);
  kernel::Value one = builder.constant(ir::ElementType::U32, 1);
  builder.store(words, index, builder.math(ir::Opcode::Add, {builder.load(words, index), one}));
  Device& device = buffer.memory->device();
  KernelPtr kernel = device.backend().load(device.backend().target().generate(builder.finish()));
  auto work = [&backend = device.backend(), kernel, address = buffer.memory->address(), times] {
    for (int i = 0; i < times; ++i) backend.launch(*kernel, {&address, 1});
  };
  return device.stream().submit({buffer.ready}, kLong, work);
}

TEST(Device, ConcatenatesPiecesAtAnyOffset) {
  auto device = open({{"allocator", "platform"}});
  Bytes data = pattern(5000), expected(data.begin() + 3, data.end());
  expected.insert(expected.end(), data.begin() + 1024, data.begin() + 1031);
  Buffer whole = device->upload(data.data(), 5000);
  EXPECT_TRUE(contents(device->concatenate({{{whole, 3, 4997}, {whole, 1024, 7}}})) == expected);
}

TEST(Device, CopiesAnySizeUpAcrossAndDown) {
  for (const char* allocator : {"caching", "platform"}) {
    auto first = open({{"allocator", allocator}}), second = open({{"allocator", allocator}});
    for (int64_t size : {0L, 1L, 1023L, 1028L, 4096L, 9 * kMiB + 4}) {
      Bytes data = pattern(size);
      EXPECT_TRUE(contents(second->copy(first->copy(first->upload(data.data(), size)))) == data)
          << allocator << ' ' << size;
    }
  }
}

TEST(Device, HasFinishedWithAnUploadsSourceThoughItIsBusy) {
  auto device = open();
  for (int64_t size : {1L, 65'537L, 9 * kMiB}) {
    std::latch refilled(1);
    Event step = device->stream().submit({}, kLong, [&] { refilled.wait(); });
    Bytes data = pattern(size);
    Buffer buffer = device->upload_now(data.data(), size);
    std::ranges::fill(data, 0xff);
    refilled.count_down();
    EXPECT_TRUE(contents(buffer) == pattern(size)) << size;
    step.wait();
  }
}

TEST(Device, RunsMoreLaunchesInOrderThanAQueueHolds) {
  uint32_t zero = 0;
  Buffer counter = open()->upload(&zero, sizeof zero);
  counter.ready = increment(counter, 0, 0x2345);
  EXPECT_EQ(contents(counter), (Bytes{0x45, 0x23, 0, 0}));
}

TEST(Device, AFailureReachesItsDependantsAlone) {
  auto device = open();
  Bytes data = pattern(100);
  Buffer good = device->upload(data.data(), 100);
  Buffer bad{good.memory, device->stream().submit({}, kLong, [] { invalid_argument("broken"); })};
  Buffer derived = open()->copy(device->copy(bad));
  ASSERT_TRUE(derived.ready.wait());
  EXPECT_STREQ(derived.ready.wait()->what(), "broken");
  EXPECT_EQ(contents(good), data);
}

TEST(Device, WaitsForAnInputFromElsewhere) {
  auto device = open();
  Event gate = Event::pending();
  bool opened = false;
  Event done = device->stream().submit({gate}, Stream::Length::Brief, [&] { EXPECT_TRUE(opened); });
  wait_until_others_are_blocked();
  EXPECT_FALSE(done.is_ready());
  opened = true;
  gate.finish();
  EXPECT_FALSE(done.wait());
}

TEST(Device, HoldsBackACallerThatIsFarAhead) {
  auto device = open();
  Event gate = Event::pending();
  std::atomic<int> submitted = 0, ran = 0;
  std::thread caller([&] {
    Event last;
    for (; submitted < 2000; ++submitted)
      last = device->stream().submit({gate}, kLong, [&] { ++ran; });
    last.wait();
  });
  wait_until_others_are_blocked();
  EXPECT_GT(submitted, 0);
  EXPECT_LT(submitted, 1000);
  gate.finish();
  caller.join();
  EXPECT_EQ(ran, 2000);
}

TEST(Device, ClosingCancelsEndlessWork) {
  auto device = open();
  Event begun = Event::pending();
  Event done = device->stream().submit({}, kLong, [begun, &stream = device->stream()] {
    begun.finish();
    for (;; std::this_thread::yield()) stream.throw_if_stopped();
  });
  begun.wait();
  device.reset();
  ASSERT_TRUE(done.is_ready());
  EXPECT_EQ(done.wait()->code(), ErrorCode::FailedPrecondition);
}

TEST(Device, ClosingDoesNotWaitForAnInputFromElsewhere) {
  auto device = open();
  Event begun = Event::pending(), never = Event::pending();
  device->stream().submit({}, kLong, [&] { begun.finish(); });
  Event done = device->stream().submit({never}, kLong, [] {});
  begun.wait();
  wait_until_others_are_blocked();
  device.reset();
  ASSERT_TRUE(done.is_ready());
  EXPECT_EQ(done.wait()->code(), ErrorCode::FailedPrecondition);
  never.finish();
}

TEST(Device, KeepsDenormalsForACallerThatFlushesThem) {
  auto flushes = [] { return _MM_GET_FLUSH_ZERO_MODE() == _MM_FLUSH_ZERO_ON; };
  std::jthread caller([&] {
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    auto device = open();
    for (Stream::Length length : {Stream::Length::Brief, kLong}) {
      EXPECT_FALSE(device->stream().submit({}, length, [&] { EXPECT_FALSE(flushes()); }).wait());
    }
    {
      ThreadPool pool(2);
      StreamLock stream_lock(device->stream(), {});
      std::latch both(2);
      pool.run(2, [&](int64_t, int64_t, int) {
        EXPECT_FALSE(flushes());
        both.arrive_and_wait();
      });
    }
    EXPECT_TRUE(flushes());
  });
}

// Two cards if there are two, and else the same one twice.
std::array<std::shared_ptr<Device>, 2> open_two(OptionValues options = {}) {
  options.emplace_back("host_devices", "2");
  auto devices = open_devices(read_options(options));
  return {devices[0], devices.size() > 1 ? devices[1] : open(options)};
}

Buffer uploaded(Device& device, const Bytes& data) {
  Buffer buffer = device.upload(data.data(), std::ssize(data));
  buffer.ready.wait();
  return buffer;
}

TEST(Peers, CopyAnySizeThereAndBack) {
  for (const char* allocator : {"caching", "platform"}) {
    auto [first, second] = open_two({{"allocator", allocator}});
    for (int64_t size : {0L, 1L, 1023L, 4096L, 5 * kMiB + 1, 1028L}) {
      Bytes data = pattern(size);
      EXPECT_TRUE(contents(first->copy(second->copy(first->upload(data.data(), size)))) == data)
          << allocator << ' ' << size;
    }
  }
}

TEST(Peers, ACopyKeepsItsPlaceAmongTheKernelsOfBoth) {
  auto devices = open_two();
  Buffer counter = uploaded(*devices[0], Bytes(4));
  for (int turn = 1; turn <= 6; ++turn) {
    counter.ready = increment(counter, 0, 20);
    // The copy gets this block, while kernels have yet to write to it.
    increment(uploaded(*devices[turn % 2], Bytes(4)), 0, 200);
    counter = devices[turn % 2]->copy(counter);
  }
  EXPECT_EQ(contents(counter), (Bytes{120, 0, 0, 0}));
}

TEST(Peers, TheSourceMayBeDroppedAndItsDeviceUsedMeanwhile) {
  for (const char* allocator : {"caching", "platform"}) {
    auto [first, second] = open_two({{"allocator", allocator}});
    Event gate = Event::pending();
    second->stream().submit({gate}, kLong, [] {});
    Buffer copy = second->copy(uploaded(*first, pattern(1000)));
    EXPECT_EQ(contents(uploaded(*first, Bytes(1000))), Bytes(1000));
    gate.finish();
    EXPECT_FALSE(copy.ready.wait());
    EXPECT_EQ(first->memory_stats().in_use, 0);
    EXPECT_EQ(contents(copy), pattern(1000));
  }
}

TEST(Peers, TheTargetMayCloseWhileTheSourceIsAtWork) {
  auto [first, second] = open_two();
  Buffer endless = uploaded(*first, Bytes(4));
  Event gate = Event::pending();
  endless.ready = first->stream().submit({gate}, kLong, [] {});
  Event copied = second->copy(endless).ready;
  wait_until_others_are_blocked();
  second.reset();
  ASSERT_TRUE(copied.is_ready());
  EXPECT_EQ(copied.wait()->code(), ErrorCode::FailedPrecondition);
  EXPECT_EQ(endless.memory.use_count(), 1);
  gate.finish();
}

TEST(Peers, AFetchKeepsItsSourceOpen) {
  auto [first, second] = open_two();
  if (!second->backend().reaches(first->backend())) GTEST_SKIP();
  Event gate = Event::pending();
  second->stream().submit({gate}, kLong, [] {});
  Buffer copy = second->copy(uploaded(*first, pattern(1000)));
  first.reset();
  gate.finish();
  EXPECT_EQ(contents(copy), pattern(1000));
}

// As in a collective: each stream's thread waits for its own kernels, and then for the other's.
TEST(Peers, FetchFromEachOtherAtOnce) {
  auto devices = open_two();
  if (!devices[0]->backend().reaches(devices[1]->backend())) GTEST_SKIP();
  std::array<Event, 2> released = {Event::pending(), Event::pending()};
  std::array<Buffer, 2> sent, received;
  for (int i : {0, 1}) {
    sent[i] = uploaded(*devices[i], Bytes(4));
    received[i] = uploaded(*devices[i], Bytes(4));
  }
  for (int i : {0, 1}) {
    increment(sent[i], 0, 10 * (i + 1));
    received[i].ready = devices[i]->stream().submit({}, kLong, [&, i] {
      Backend& backend = devices[i]->backend();
      backend.when_done([&, i](const Error* error) { released[i].finish(error); });
      released[1 - i].wait();
      backend.fetch(received[i].memory->address(), devices[1 - i]->backend(),
                    sent[1 - i].memory->address(), 4);
    });
    received[i].ready = increment(received[i], 0);
  }
  EXPECT_EQ(contents(received[0]), (Bytes{21, 0, 0, 0}));
  EXPECT_EQ(contents(received[1]), (Bytes{11, 0, 0, 0}));
}

TEST(Allocator, ReusesMemoryWithoutWaitingForTheStream) {
  auto device = open();
  Event gate = Event::pending();
  device->stream().submit({gate}, kLong, [] {});
  for (int i = 0; i < 100; ++i) Memory(device, 3 * kMiB).address();
  MemoryStats stats = device->memory_stats();
  gate.finish();
  EXPECT_EQ(stats.in_use, 0);
  EXPECT_EQ(stats.peak_in_use, 3 * kMiB);
  EXPECT_EQ(stats.peak_reserved, 4 * kMiB);
}

TEST(Allocator, EmptiesItsCacheBeforeGivingUp) {
  for (const char* allocator : {"caching", "platform"}) {
    auto device = open_with_limit(16 * kMiB, {{"allocator", allocator}});
    Memory(device, 10 * kMiB).address();
    Memory large(device, 14 * kMiB);
    try {
      Memory more(device, 12 * kMiB);
      ADD_FAILURE();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::ResourceExhausted);
      EXPECT_TRUE(std::strstr(error.what(), "12 MiB were asked for, with 14 MiB in use"));
    }
    EXPECT_NE(Memory(device, kMiB).address(), nullptr);
  }
}

TEST(Allocator, PreallocatesOneSegmentForAllSizes) {
  auto device = open_with_limit(16 * kMiB, {{"preallocate", "true"}});
  EXPECT_EQ(device->memory_stats().reserved, 16 * kMiB);
  Memory small(device, 1), large(device, 15 * kMiB);
  EXPECT_THROW(Memory(device, kMiB), Error);
  EXPECT_EQ(device->memory_stats().reserved, 16 * kMiB);
}

// In a process of its own, since a memory fault ends the use of every card.
TEST(AllocatorDeathTest, PlatformExposesAnOverrunByOneElement) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  auto overrun = [] {
    Bytes data(1000);
    Buffer buffer = open({{"allocator", "platform"}})->upload(data.data(), 1000);
    if (!increment(buffer, 249).wait()) std::fputs("inside\n", stderr);
    Event outside = increment(buffer, 250);
    if (outside.wait()) std::fputs(outside.wait()->what(), stderr);
    std::exit(0);
  };
  if (open()->info().is_host) {
    EXPECT_EXIT(overrun(), testing::KilledBySignal(SIGSEGV), "inside");
  } else {
    EXPECT_EXIT(overrun(), testing::ExitedWithCode(0),
                "inside.*(memory fault at address 0x|CUDA_ERROR_ILLEGAL_ADDRESS)");
  }
}

}  // namespace
}  // namespace kermes::runtime
