// Batches of launches and copies, loops, and branches.

#include "commands/program_text.h"
#include "commands/selftest/direct.h"
#include "commands/selftest/groups.h"
#include "commands/workloads.h"
#include "kernel/builder.h"

namespace kermes::commands::selftest {
namespace {

using ir::ElementType;

constexpr const char* kGroup = "replays";

// No two products are fused, and none waits for another.
std::string independent_products(int count) {
  std::string body;
  std::vector<std::string> parameters, results;
  for (int i = 0; i < count; ++i) {
    parameters.push_back(cat("%x", i, ": $T"));
    results.push_back(cat("%y", i));
    body += fill_in(R"(
  %y$I = stablehlo.dot_general %x$I, %x$I, contracting_dims = [1] x [0] : ($T, $T) -> $T)",
                    {{"$I", cat(i)}});
  }
  std::string types = join(std::vector<std::string>(count, "$T"));
  return fill_in(cat("func.func @main(", join(parameters), ") -> (", types, ") {", body,
                     "\n  return ", join(results), " : ", types, "\n}"),
                 {{"$T", tensor({24, 24}, ElementType::I32)}});
}

// The arrays are too large for the loop to be one kernel, and changing places takes copies.
std::string loop(const std::string& trips) {
  constexpr const char* kProgram = R"(
func.func @main(%a: $T, %b: $T, %n: $I) -> ($T, $T) {
  %zero = stablehlo.constant dense<0> : $I
  %one = stablehlo.constant dense<1> : $I
  %eight = stablehlo.constant dense<8> : $I
  %low = stablehlo.remainder %n, %eight : $I
  %trips = $COUNT : $I
  %end:3 = stablehlo.while(%i = %zero, %x = %a, %y = %b) : $I, $T, $T
  cond {
    %more = stablehlo.compare LT, %i, %trips : ($I, $I) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : $I
    %back = stablehlo.reverse %y, dims = [0] : $T
    %sum = stablehlo.add %x, %back : $T
    stablehlo.return %next, %y, %sum : $I, $T, $T
  }
  return %end#1, %end#2 : $T, $T
})";
  return fill_in(kProgram, {{"$T", tensor({4112}, ElementType::I32)},
                            {"$I", tensor({}, ElementType::I32)},
                            {"$COUNT", trips}});
}

// Runs each branch, whatever the input.
std::string branches() {
  constexpr const char* kProgram = R"(
func.func @main(%x: $T, %n: tensor<i32>) -> $T {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %first = stablehlo.and %n, %one : tensor<i32>
  %second = stablehlo.xor %first, %one : tensor<i32>
  %y = call @choose(%x, %first) : ($T, tensor<i32>) -> $T
  %z = call @choose(%y, %second) : ($T, tensor<i32>) -> $T
  return %z : $T
}
func.func private @choose(%x: $T, %index: tensor<i32>) -> $T {
  %y = "stablehlo.case"(%index) ({
    %square = stablehlo.multiply %x, %x : $T
    stablehlo.return %square : $T
  }, {
    %twice = stablehlo.add %x, %x : $T
    stablehlo.return %twice : $T
  }) : (tensor<i32>) -> $T
  return %y : $T
})";
  return fill_in(kProgram, {{"$T", tensor({5000}, ElementType::I32)}});
}

// Each thread carries more words round a loop than fit in its 512 registers at most, and in the
// 2 KiB of scratch memory that ROCr gives when it cannot tell how much is needed.
constexpr int kThreads = 64, kWords = 1088, kLanes = 4, kTrips = 5;

kernel::Kernel spilling_kernel() {
  kernel::Builder b("spill", ElementType::I32);
  kernel::ArrayRef from = b.argument("from", ElementType::U32, kThreads * kWords);
  kernel::ArrayRef to = b.argument("to", ElementType::U32, kThreads * kWords);
  ir::Index first = b.thread_id(kThreads) * kWords + b.lanes(kLanes);
  kernel::Values vectors;
  for (int at = 0; at < kWords; at += kLanes)
    vectors.push_back(b.variable(b.load(from, first + at)));
  b.loop(kTrips, [&](const ir::Index&) {
    for (size_t i = 0; i < vectors.size(); ++i) {
      kernel::Value next = b.get(vectors[(i + 1) % vectors.size()]);
      b.set(vectors[i], b.math(ir::Opcode::Add, {b.get(vectors[i]), next}));
    }
  });
  for (int at = 0; at < kWords; at += kLanes) b.store(to, first + at, b.get(vectors[at / kLanes]));
  return b.finish();
}

Arrays spill_on_host(const Arrays& in) {
  Array words = in[0];
  for (int trip = 0; trip < kTrips; ++trip) {
    for (int i = 0; i < kThreads * kWords; ++i) {
      int next = i - i % kWords + (i + kLanes) % kWords;
      int64_t sum = words.part(i).as_integer() + words.part(next).as_integer();
      words.set(i, ir::Scalar::of_integer(ElementType::U32, sum));
    }
  }
  return {words};
}

// The card has to stop in the middle of the batch, and ask its runtime for scratch memory.
Trial spill_in_a_batch(const DevicePtr& device) {
  ir::Type type{ElementType::U32, {kThreads, kWords}};
  auto on_device = [device, type, code = load(*device, spilling_kernel())](const Arrays& in) {
    std::unique_ptr<runtime::Batch> batch;
    auto work = [&](runtime::Backend& backend, std::span<void* const> addresses) {
      batch = backend.prepare({{.buffers = {1, 0}, .bytes = type.bytes()},
                               {.kernel = code.get(), .buffers = {1, 2}, .after = {0}},
                               {.buffers = {3, 2}, .bytes = type.bytes(), .after = {1}}});
      batch->submit(addresses);
    };
    return Arrays{run_directly(device, in, {type, type, type}, work).back()};
  };
  return trial_of({.inputs = {type}, .on_device = on_device, .on_host = spill_on_host});
}

}  // namespace

std::vector<Test> replay_tests(const Setup& setup) {
  // The longer loop goes round the ring of packets, and that of arguments.
  const int trips = setup.is_quick ? 300 : 5000;
  std::vector<Test> tests = {
      program_test(setup, kGroup, "a chain of kernels", chain(ElementType::I32, 40).program),
      program_test(setup, kGroup, "independent kernels", independent_products(8)),
      program_test(setup, kGroup, cat("a loop of ", trips, " trips"),
                   loop(cat("stablehlo.constant dense<", trips, '>'))),
      program_test(setup, kGroup, "a loop that asks the device",
                   loop("stablehlo.add %low, %eight")),
      program_test(setup, kGroup, "branches", branches()),
  };
  if (setup.device->backend().takes_batches()) {
    tests.push_back({kGroup, "a kernel that spills, in a batch",
                     [device = setup.device] { return spill_in_a_batch(device); }});
  }
  return tests;
}

}  // namespace kermes::commands::selftest
