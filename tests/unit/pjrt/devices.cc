// Programs for two devices, as a client without JAX writes them.
#include <array>

#include "pjrt/program_test.h"
#include "support/protobuf.h"

namespace kermes::pjrt {
namespace {

constexpr std::string_view kWeightedSum = R"(
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %id = stablehlo.replica_id : tensor<ui32>
  %own = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
  %ids = stablehlo.broadcast_in_dim %own, dims = [] : (tensor<i32>) -> tensor<4xi32>
  %shifted = stablehlo.shift_left %x, %ids : tensor<4xi32>
  %sum = "stablehlo.all_reduce"(%shifted) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<4xi32>) -> tensor<4xi32>
  %0 = stablehlo.add %sum, %ids : tensor<4xi32>
  return %0 : tensor<4xi32>
})";

// The whole array is 1 2 3 4 1 2 3 4.
constexpr std::string_view kSharded = R"(
sdy.mesh @mesh = <["x"=2]>
func.func @main(%x: tensor<8xi32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>})
    -> (tensor<8xi32> {sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>}) {
  %places = stablehlo.iota dim = 0 : tensor<8xi32>
  %0 = stablehlo.multiply %x, %places : tensor<8xi32>
  %1 = stablehlo.reverse %0, dims = [0] : tensor<8xi32>
  %2 = sdy.sharding_constraint %1 <@mesh, [{"x", ?}p1]> : tensor<8xi32>
  %3 = sdy.manual_computation(%2) in_shardings=[<@mesh, [{"x"}]>]
      out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%block: tensor<4xi32>) {
    %4 = stablehlo.reverse %block, dims = [0] : tensor<4xi32>
    sdy.return %4 : tensor<4xi32>
  } : (tensor<8xi32>) -> tensor<8xi32>
  return %3 : tensor<8xi32>
})";

std::string replaced(std::string_view program, std::string_view part, std::string_view with) {
  return std::string(program).replace(program.find(part), part.size(), with);
}

class DevicesTest : public ProgramTest {
 protected:
  PJRT_LoadedExecutable* compile_for(int replicas, int partitions, std::string_view code) {
    PJRT_Program program = mlir(code);
    std::string options =
        protobuf::encode(3, protobuf::encode(4, replicas) + protobuf::encode(5, partitions));
    auto args = call(api().PJRT_Client_Compile, {.client = client,
                                                 .program = &program,
                                                 .compile_options = options.data(),
                                                 .compile_options_size = options.size()});
    return keep(api().PJRT_LoadedExecutable_Destroy, args.executable);
  }

  std::array<Ints, 2> run_on_both(PJRT_LoadedExecutable* executable, int second = 1) {
    std::array<PJRT_Buffer*, 2> arguments{upload(0), upload(second)}, results{};
    std::array<PJRT_Buffer* const*, 2> argument_lists{arguments.data(), &arguments[1]};
    std::array output_lists{results.data(), &results[1]};
    call(api().PJRT_LoadedExecutable_Execute, {.executable = executable,
                                               .argument_lists = argument_lists.data(),
                                               .num_devices = 2,
                                               .num_args = 1,
                                               .output_lists = output_lists.data()});
    return {download(keep(results[0])), download(keep(results[1]))};
  }
};

TEST_F(DevicesTest, RunsReplicas) {
  PJRT_LoadedExecutable* executable = compile_for(2, 1, kWeightedSum);
  EXPECT_EQ(run_on_both(executable), (std::array{Ints{3, 6, 9, 12}, Ints{4, 7, 10, 13}}));
  auto args = call(api().PJRT_Executable_NumReplicas, {.executable = describe(executable)});
  EXPECT_EQ(args.num_replicas, 2);
}

TEST_F(DevicesTest, PartitionsAProgramInText) {
  EXPECT_EQ(run_on_both(compile_for(1, 2, kSharded)),
            (std::array{Ints{4, 10, 18, 28}, Ints{0, 2, 6, 12}}));
}

TEST_F(DevicesTest, StartsOnNoDeviceUnlessItCanOnAll) {
  PJRT_LoadedExecutable* executable = compile_for(2, 1, kWeightedSum);
  EXPECT_FAILS(run(executable, upload()), INVALID_ARGUMENT, "for 1 devices, and runs on 2");
  EXPECT_FAILS(run(executable, upload(), device(0)), UNIMPLEMENTED, "Leave execute_device null");
  EXPECT_FAILS(run_on_both(executable, 0), INVALID_ARGUMENT, "argument 0 is on device 0");
  EXPECT_EQ(run_on_both(executable)[0], (Ints{3, 6, 9, 12}));
}

TEST_F(DevicesTest, RefusesGroupsAndShardingsThatCannotBe) {
  auto with_groups = [&](std::string_view groups) {
    compile_for(2, 1, replaced(kWeightedSum, "[[0, 1]]", groups));
  };
  EXPECT_FAILS(with_groups("[[0, 2]]"), INVALID_ARGUMENT, "a device that it does not have");
  EXPECT_FAILS(with_groups("[[1, 1]]"), INVALID_ARGUMENT, "a device twice");
  EXPECT_FAILS(with_groups("[[1, -1]]"), INVALID_ARGUMENT, "every device");
  auto with = [&](std::string_view part, std::string_view other) {
    compile_for(1, 2, replaced(kSharded, part, other));
  };
  EXPECT_FAILS(with("=2]", "=4]"), INVALID_ARGUMENT, "a device for each partition");
  EXPECT_FAILS(with(R"([{"x"}])", R"([{"y"}])"), INVALID_ARGUMENT, "not in its mesh");
  EXPECT_FAILS(with(R"([{"x"}])", R"([{"x", "x"}])"), INVALID_ARGUMENT, "used twice");
  EXPECT_FAILS(with(R"([{"x"}])", R"([{"x"}, {}])"), INVALID_ARGUMENT, "the array's rank");
  EXPECT_FAILS(with(R"(sdy.sharding = #sdy.sharding<@mesh, [{"x"}]>)",
                    R"(mhlo.sharding = "{devices=[2]<=[2]}")"),
               UNIMPLEMENTED, "GSPMD");
}

}  // namespace
}  // namespace kermes::pjrt
