#include "import/bytecode_writer.h"
#include "import/import.h"
#include "ir/printer.h"
#include "partition/partition.h"

namespace kermes::import {
namespace {

std::string partitioned(const std::string& text) {
  return to_string(partition::partition(read_program(text, {.partitions = 4}), {}));
}

testing::AssertionResult refuses(const std::string& text, std::string_view message) {
  return fails_with(ErrorCode::InvalidArgument, message, [&] { partitioned(text); });
}

// `inside` makes %out of %in, and `outside` may use %x.
std::string manual_along_a(std::string_view inside, std::string_view outside = "") {
  return cat(R"(sdy.mesh @m = <["a"=2, "b"=2]>
    func.func @main(%x: tensor<4x4xf32>, %small: tensor<2x4xf32>
                    {sdy.sharding = #sdy.sharding<@m, [{}, {"a"}]>}) -> tensor<4x4xf32> {)",
             outside, R"(
      %y = sdy.manual_computation(%x) in_shardings=[<@m, [{"a"}, {}]>]
          out_shardings=[<@m, [{"a"}, {}]>] manual_axes={"a"} (%in: tensor<2x4xf32>) {)",
             inside, R"(
        sdy.return %out : tensor<2x4xf32>
      } : (tensor<4x4xf32>) -> tensor<4x4xf32>
      return %y : tensor<4x4xf32>
    })");
}

TEST(Shardings, CannotCutAlongAManualAxis) {
  auto constrained = [](std::string_view dims) {
    return manual_along_a(cat("%out = sdy.reshard %in <@m, ", dims, "> : tensor<2x4xf32>"));
  };
  EXPECT_NO_THROW(partitioned(constrained(R"([{"b"}, {}])")));
  EXPECT_TRUE(refuses(constrained(R"([{"a"}, {}])"), "an axis is manual already"));
  EXPECT_TRUE(refuses(constrained(R"([{}, {}], unreduced={"a"})"), "an axis is manual already"));
}

TEST(Shardings, AGroupDoesNotReachIntoAManualComputation) {
  std::string negate = "%out = stablehlo.negate %in : tensor<2x4xf32> loc(unknown)\n";
  auto group = [](std::string_view x) {
    return cat("sdy.sharding_group ", x, " group_id=1 : tensor<2x4xf32>");
  };
  EXPECT_EQ(partitioned(manual_along_a(negate + group("%out"), group("%small"))),
            partitioned(manual_along_a(negate, group("%small"))));
}

}  // namespace
}  // namespace kermes::import
