#include "bytecode_writer.h"
#include "hlo_writer.h"
#include "import/import.h"

namespace kermes::import {
namespace {

using namespace hlo_writer;

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;
constexpr ErrorCode kUnimplemented = ErrorCode::Unimplemented;

std::string vector() { return shape(kF32, {4}); }
Instruction x() { return parameter(0, vector()); }

testing::AssertionResult refuses(ErrorCode code, std::string_view text, const std::string& bytes) {
  return fails_with(code, text, [&] { read_program(bytes); });
}

Instruction resized(int64_t size) {
  return {"set-dimension-size", shape(kF32, {4}, {1}), {0, size}, encode(14, 0)};
}

TEST(Hlo, IsToldFromTextThatStartsWithALineEnd) {
  EXPECT_EQ(read_program(module({x()})).name, "test");
  EXPECT_EQ(read_program("\nfunc.func @main() {\n  return\n}").name, "main");
}

TEST(Hlo, MayComeWithItsConfiguration) {
  EXPECT_EQ(read_program(encode(1, module({x()})) + encode(2, encode(4, 1))).name, "test");
  EXPECT_TRUE(refuses(kUnimplemented, "several replicas",
                      encode(1, module({x()})) + encode(2, encode(4, 2))));
}

TEST(Hlo, DonatesTheLeavesThatAliasesName) {
  std::string pair = tuple_shape({vector(), vector()});
  std::string program = module({x(), parameter(1, pair)});
  auto alias = [](int64_t output, int64_t number, const Integers& path) {
    return encode(8, encode(1, encode(1, output) + encode(2, number) + repeated(3, path)));
  };
  std::string donor = encode(18, encode(1, encode(1, 0)));
  std::vector<ir::Donation> donations = read_program(program + alias(0, 1, {1}) + donor).donations;
  ASSERT_EQ(donations.size(), 2);
  EXPECT_EQ(donations[0].parameter, 0);
  EXPECT_EQ(donations[0].result, std::nullopt);
  EXPECT_EQ(donations[1].parameter, 2);
  EXPECT_EQ(donations[1].result, 0);
  EXPECT_TRUE(refuses(kInvalid, "parameter 2 is donated", program + alias(0, 2, {})));
  EXPECT_TRUE(refuses(kInvalid, "no member [2]", program + alias(2, 0, {})));
  EXPECT_TRUE(refuses(kInvalid, "not a tensor", program + alias(0, 1, {})));
}

TEST(Hlo, FoldsConstantSizes) {
  ir::Program constant = read_program(module({x(), integer(3), resized(1)}));
  EXPECT_TRUE(constant.sizes.empty());
  EXPECT_EQ(constant.main->results.at(0).dims(), ir::Dims{3});

  ir::Program unknown = read_program(module({x(), parameter(1, shape(kS32)), resized(1)}));
  EXPECT_EQ(unknown.sizes.size(), 1);
  EXPECT_EQ(unknown.main->results.at(0).dims(), ir::Dims{4});
}

TEST(Hlo, ReadsALargeTupleInLinearSpace) {
  constexpr int64_t kMembers = 5000;  // Its square is beyond the limit on a program's size.
  std::vector<Instruction> entry{parameter(0, tuple_shape(std::vector(kMembers, vector())))};
  for (int64_t i = 0; i < kMembers; ++i) {
    entry.push_back({"get-tuple-element", vector(), {0}, encode(13, i)});
  }
  ir::Program program = read_program(module(entry));
  EXPECT_EQ(program.main->results, ir::Values{program.main->parameters.at(kMembers - 1)});
}

TEST(Hlo, TransfersToTheHostAndBack) {
  std::string token = shape(17), started = tuple_shape({vector(), shape(8), token});
  auto channel = [](int64_t id) { return encode(26, id) + encode(47, 1); };
  ir::Program program =
      read_program(module({x(),
                           {"after-all", token},
                           {"send", started, {0, 1}, channel(5)},
                           {"send-done", token, {2}, channel(5)},
                           {"recv", started, {3}, channel(6)},
                           {"recv-done", tuple_shape({vector(), token}), {4}, channel(6)}}));
  std::vector<std::string> transfers;
  for (const auto& op : program.main->ops) {
    if (ir::kind(op->opcode) != ir::OpKind::Communication) continue;
    transfers.push_back(cat(op->opcode, ' ', op->get<ir::Channel>().id));
  }
  EXPECT_EQ(join(transfers), "send 5, recv 6");
  EXPECT_TRUE(program.main->results.at(0).is(ir::Opcode::Recv));
}

TEST(Hlo, NamesWhatItDoesNotSupportAndWhere) {
  std::string where =
      encode(7, encode(1, "Op") + encode(2, "dense/Op") + encode(3, "a.py") + encode(4, 7));
  EXPECT_TRUE(refuses(kUnimplemented, "infeed: this op is not supported at a.py:7 (dense/Op)",
                      module({{"infeed", vector(), {}, where}})));
  EXPECT_TRUE(refuses(kUnimplemented, "primitive type 14", module({parameter(0, shape(14))})));
  EXPECT_TRUE(
      refuses(kUnimplemented, "unbounded", module({parameter(0, shape(kF32, {INT64_MIN}))})));
  EXPECT_TRUE(
      refuses(kUnimplemented, "rank 65", module({parameter(0, shape(kF32, Integers(65, 1)))})));
}

TEST(Hlo, RefusesMalformedModules) {
  auto refused = [](std::string_view text, const std::vector<Instruction>& entry) {
    return refuses(kInvalid, text, module(entry));
  };
  EXPECT_TRUE(refused("has no root", {}));
  EXPECT_TRUE(refused("no operand has the id 1", {x(), {"negate", vector(), {1}}}));
  EXPECT_TRUE(refused("no earlier computation", {{"call", vector(), {}, encode(38, 1)}}));
  EXPECT_TRUE(refused("too few called", {{"call", vector()}}));
  EXPECT_TRUE(refused("has no parameter 0", {parameter(1, vector())}));
  EXPECT_TRUE(refused("number is taken", {x(), x()}));
  EXPECT_TRUE(refused("not of its shape", {x(), {"copy", shape(kF32), {0}}}));
  EXPECT_TRUE(refused("results should be (f32[4])", {x(), {"negate", shape(kF32), {0}}}));
  EXPECT_TRUE(refused("no member 0", {x(), {"get-tuple-element", vector(), {0}}}));
  EXPECT_TRUE(refused("fft_type 9", {x(), {"fft", vector(), {0}, encode(31, 9)}}));
  EXPECT_TRUE(refused("out of range", {parameter(0, shape(kF32, {1 << 30, 1 << 30}))}));
  EXPECT_TRUE(
      refused("holds 0 bytes", {{"constant", vector(), {}, encode(8, encode(1, vector()))}}));
  std::string layout = vector() + encode(5, encode(1, 1));
  EXPECT_TRUE(refused("layout", {{"constant", vector(), {}, encode(8, encode(1, layout))}}));
  EXPECT_TRUE(refuses(kInvalid, "no entry", module({x()}) + encode(6, 2)));
  EXPECT_TRUE(refuses(kInvalid, "two computations", module({x()}, computation(1, {x()}))));

  std::string deep = vector();
  for (int i = 0; i < 300; ++i) deep = tuple_shape({deep});
  EXPECT_TRUE(refused("nest more than", {parameter(0, deep)}));
}

TEST(Hlo, RefusesEveryTruncation) {
  std::string whole = module({x(), integer(3), resized(1)});
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(refuses(kInvalid, "", whole.substr(0, size))) << size;
  }
}

}  // namespace
}  // namespace kermes::import
