#include "bytecode_writer.h"
#include "import/import.h"

namespace kermes::import {
namespace {

using ir::Opcode;

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;
constexpr ErrorCode kUnimplemented = ErrorCode::Unimplemented;

// VHLO's codes for element types.
constexpr uint64_t kBool = 0, kF32 = 4, kTf32 = 34, kI32 = 13;

class Import : public testing::Test, protected BytecodeWriter {
 protected:
  static Op returns(Indices values) { return {"return_v1", {}, std::move(values)}; }

  Op constant(uint64_t type, const std::string& data) {
    return {"constant_v1", {type}, {}, {attribute(kVhlo, varints({15, type}) + sized(data))}};
  }

  ir::Program read(const Indices& parameters, const std::vector<Op>& ops) {
    return read_program(file({function("main", parameters, ops)}));
  }

  testing::AssertionResult refuses(ErrorCode code, std::string_view text, const Indices& parameters,
                                   const std::vector<Op>& ops) {
    return fails_with(code, text, [&] { read(parameters, ops); });
  }

  // main(index, x), whose one branch adds a constant from around it to x.
  std::string branching_program() {
    std::string branch = region({}, {{"add_v1", {vector_}, {1, 2}}, returns({4})});
    std::vector<Op> ops{constant(vector_, std::string("\0\0\x80\x3f", 4)),
                        {"case_v1", {vector_}, {0}, {}, {branch}},
                        returns({3})};
    return file({function("main", {tensor_type(kI32, {}), vector_}, ops)});
  }

  uint64_t vector_ = tensor_type(kF32, {3});
};

TEST_F(Import, LocatesAnOpAtItsInnermostLine) {
  uint64_t call = attribute(kBuiltin, varints({10, file_line("f.py", 7), file_line("g.py", 9)}));
  uint64_t named = attribute(kBuiltin, varints({14, 0, call}));
  Op add{.name = "add_v1", .results = {vector_}, .operands = {0, 0}, .location = named};
  ir::Program program = read({vector_}, {add, returns({1})});
  ir::Value sum = program.main->results[0];
  EXPECT_TRUE(sum.is(Opcode::Add));
  EXPECT_EQ(sum.type(), (ir::Type{ir::ElementType::F32, {3}}));
  EXPECT_EQ(*sum.op->location, "f.py:7");
}

TEST_F(Import, SkipsUseOrders) {
  Op negate{
      .name = "negate_v1", .results = {vector_}, .operands = {0}, .use_orders = varints({4, 1, 0})};
  EXPECT_EQ(read({vector_}, {negate, returns({1, 1})}).main->results.size(), 2);
}

TEST_F(Import, PassesCapturedValuesAndCopiesConstants) {
  ir::Program program = read_program(branching_program());
  const ir::Op& branch = *program.main->results[0].op;
  EXPECT_EQ(branch.operands, program.main->parameters);
  ir::Value sum = branch.regions[0]->results[0];
  EXPECT_EQ(sum.operand(0), branch.regions[0]->parameters[0]);
  EXPECT_EQ(ir::constant_value(sum.operand(1))->as_double(), 1);
}

TEST_F(Import, UnpacksBooleans) {
  uint64_t flags = tensor_type(kBool, {10});
  ir::Program program =
      read({}, {constant(flags, "\x05\x02"), constant(flags, "\xff"), returns({0, 1})});
  EXPECT_EQ(*program.main->results[0].op->get<ir::Bytes>(),
            std::string("\1\0\1\0\0\0\0\0\0\1", 10));
  EXPECT_EQ(ir::constant_value(program.main->results[1])->bits, 1);
}

TEST_F(Import, FlattensTuples) {
  uint64_t pair = type(varints({23, 2, vector_, vector_}));
  uint64_t nested = type(varints({23, 2, pair, vector_}));
  uint64_t one = attribute(kVhlo, varints({9, type(varint(kI32)), 1 << 1}));
  ir::Program program =
      read({nested}, {{"get_tuple_element_v1", {vector_}, {0}, {one}}, returns({1})});
  ASSERT_EQ(program.main->parameters.size(), 3);
  EXPECT_EQ(program.main->results, ir::Values{program.main->parameters[2]});
}

TEST_F(Import, ReadsDonationBesideAnUnknownShardingEncoding) {
  uint64_t sharding = attribute(kSdy, std::string(3, '\0'));
  uint64_t zero = attribute(kVhlo, varints({9, type(varint(kI32)), 0}));
  uint64_t aliased = attribute(
      kVhlo, varints({6, 2, text("sdy.sharding"), sharding, text("tf.aliasing_output"), zero}));
  uint64_t yes = attribute(kVhlo, varints({2, 1}));
  uint64_t donor = attribute(kVhlo, varints({6, 1, text("jax.buffer_donor"), yes}));
  uint64_t marks = attribute(kVhlo, varints({1, 2, donor, aliased}));
  ir::Program program =
      read_program(file({function("main", {vector_, vector_}, {returns({1})}, marks)}));
  ASSERT_EQ(program.donations.size(), 2);
  EXPECT_EQ(program.donations[0].result, std::nullopt);
  EXPECT_EQ(program.donations[1].parameter, 1);
  EXPECT_EQ(program.donations[1].result, 0);
}

TEST_F(Import, ChecksDeclaredTypes) {
  EXPECT_TRUE(refuses(kInvalid, "negate: its results should be (f32[3])", {vector_},
                      {{"negate_v1", {tensor_type(kF32, {4})}, {0}}, returns({1})}));
}

TEST_F(Import, NamesAnUnsupportedTypeAndItsFirstUser) {
  uint64_t narrow = tensor_type(kTf32, {3});
  Op negate{
      .name = "negate_v1", .results = {narrow}, .operands = {0}, .location = file_line("f.py", 2)};
  EXPECT_TRUE(refuses(kUnimplemented, "negate: the type tf32 is not supported at f.py:2", {narrow},
                      {negate, returns({1})}));
}

TEST_F(Import, DoesNotGuessAtANewerVersionOfAnOp) {
  EXPECT_TRUE(refuses(kUnimplemented, "negate_v9", {vector_},
                      {{"negate_v9", {vector_}, {0}}, returns({1})}));
}

TEST_F(Import, RefusesAnotherBytecodeVersion) {
  EXPECT_TRUE(fails_with(kUnimplemented, "version 7", [&] { read_program(file({}, 7)); }));
}

TEST_F(Import, RefusesAValueThatUsesItself) {
  EXPECT_TRUE(refuses(kInvalid, "outside its scope", {}, {{"negate_v1", {vector_}, {0}}}));
}

TEST_F(Import, RefusesATypeThatHoldsItself) {
  uint64_t cycle = type(varints({23, 1, vector_ + 1}));
  EXPECT_TRUE(refuses(kInvalid, "nest too deeply", {cycle}, {returns({})}));
}

TEST_F(Import, RefusesAHugeTensor) {
  uint64_t huge = tensor_type(kF32, {1 << 30, 1 << 30, 1 << 30});
  EXPECT_TRUE(refuses(kInvalid, "size is out of range", {huge}, {returns({})}));
}

TEST_F(Import, RefusesRecursion) {
  EXPECT_TRUE(refuses(kInvalid, "calls recurse", {}, {{"call_v1", {}, {}, {text("main")}}}));
}

TEST_F(Import, BoundsWhatInliningMakes) {
  std::vector<Op> functions{function("f40", {}, {returns({})})};
  for (int i = 0; i < 40; ++i) {
    Op call{"call_v1", {}, {}, {text(cat('f', i + 1))}};
    functions.push_back(function(i == 0 ? "main" : cat('f', i), {}, {call, call, returns({})}));
  }
  EXPECT_TRUE(fails_with(kInvalid, "too large", [&] { read_program(file(functions)); }));
}

TEST_F(Import, RefusesEveryTruncation) {
  std::string bytes = branching_program();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(fails_with(kInvalid, "", [&] { read_program(bytes.substr(0, size)); })) << size;
  }
}

TEST_F(Import, BlamesTheProgramForAnyFlippedBit) {
  std::string bytes = branching_program();
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string corrupt = bytes;
    corrupt[bit / 8] ^= 1 << bit % 8;
    try {
      read_program(corrupt);
    } catch (const Error& error) {
      EXPECT_TRUE(error.code() == kInvalid || error.code() == kUnimplemented) << error.what();
    }
  }
}

}  // namespace
}  // namespace kermes::import
