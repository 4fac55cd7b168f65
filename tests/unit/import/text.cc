#include "bytecode_writer.h"
#include "import/import.h"
#include "ir/printer.h"

namespace kermes::import {
namespace {

std::string repeated(std::string_view piece, int count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

// The body starts on line 2.
std::string main_with(std::string_view body) {
  return cat("func.func @main(%x: tensor<2xf32>) {\n", body, "\nreturn\n}\n");
}

testing::AssertionResult refuses(const std::string& program, std::string_view message,
                                 ErrorCode code = ErrorCode::InvalidArgument) {
  return fails_with(code, message, [&] { read_program(program); });
}

TEST(Text, SaysWhereAndWhatTheMistakeIs) {
  for (auto [body, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"%0 = stablehlo.abs %y : tensor<2xf32>", ":2:20: %y is not defined"},
           {"%x = stablehlo.abs %x : tensor<2xf32>", ":2:1: %x is defined twice"},
           {"%0 = stablehlo.abs %x#1 : tensor<2xf32>", ":2:20: %x has no result 1"},
           {"%0:2 = stablehlo.abs %x : tensor<2xf32>", ":2:8: abs has 1 results, but 2 are named"},
           {"%0 = stablehlo.abs %x tensor<2xf32>", ":2:23: expected ':', but found 'tensor'"},
           {"%0 = stablehlo.abs %x : tensor<2xfloat>", ":2:34: expected a type, but found 'float'"},
           {"%0 = stablehlo.abs %x : tensor<3xf32>",
            ":2:25: abs: operand 0 is f32[2], but is decl"},
           {"%0 = stablehlo.abs %x : (tensor<2xf32>) -> tensor<f32>", "f32[]) at <program>:2:6"},
           {"stablehlo.constant dense<[1, 2]> : tensor<3xi8>", ":2:26: this list has 2 items"},
           {"stablehlo.constant dense<256> : tensor<i8>", ":2:26: 256 is not a value of type i8"},
           {"stablehlo.constant dense<-1> : tensor<ui8>", "-1 is not a value of type u8"},
           {"stablehlo.constant dense<1.5> : tensor<i8>", "1.5 is not a value of type i8"},
           {"stablehlo.constant dense<\"0x010203\"> : tensor<2xi8>",
            "has 3 bytes, but i8[2] needs 2"},
           {"stablehlo.constant dense<\"0xZZ\"> : tensor<i8>", "pairs of hexadecimal digits"},
           {"stablehlo.constant dense_resource<gone> : tensor<i8>",
            "the file has no data for gone"},
           {"stablehlo.iota dim = 0 : tensor<99999999999x99999999999xi8>", "size is out of range"},
           {"\"stablehlo.abs(%x)", ":2:1: this string does not end on its line"},
           {"return %x : tensor<2xf32>\n}", "return has 1 operands, but 0 types"},
       }) {
    EXPECT_TRUE(refuses(main_with(body), message)) << body;
  }
}

TEST(Text, NamesWhatIsUnsupported) {
  constexpr ErrorCode kCode = ErrorCode::Unimplemented;
  EXPECT_TRUE(refuses(main_with("linalg.fill"), ":2:1: the op linalg.fill is not", kCode));
  EXPECT_TRUE(refuses(main_with("stablehlo.iota dim = 0 : tensor<2xi7>"), "type i7 is not", kCode));
  EXPECT_TRUE(
      refuses(main_with("check.expect_eq %x, %x : tensor<2xf32>"), "a check outside", kCode));
}

TEST(Text, GivesTheUsersLineBesideItsOwn) {
  std::string program = main_with("stablehlo.add %x : tensor<2xf32> loc(#loc1)") +
                        "#loc = loc(\"model.py\":7:1)\n#loc1 = loc(\"add\"(#loc))";
  EXPECT_TRUE(refuses(program, "at <program>:2:1 (model.py:7)"));
}

TEST(Text, IgnoresLineEndsMarksAndComments) {
  std::string program = main_with("%0 = stablehlo.abs %x : tensor<2xf32>"), noisy = "\xEF\xBB\xBF";
  for (char c : program) noisy += c == '\n' ? " // } \" \xFF\r\n" : cat(c);
  EXPECT_EQ(to_string(read_program(noisy)), to_string(read_program(program)));
}

TEST(Text, RefusesEveryTruncation) {
  std::string program = main_with(R"(%0 = "stablehlo.sort"(%x) <{dimension = 0 : i64}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %1 = stablehlo.compare LT, %a, %b, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %1 : tensor<i1> loc("a\22b":1:2)
    }) {hint = [dense<[1.0e+3]> : tensor<1xf32>, #a.b<c -> d>]} : (tensor<2xf32>) -> tensor<2xf32>)");
  read_program(program);
  for (size_t size = 0; size < program.rfind('}'); ++size) {
    EXPECT_THROW(read_program(program.substr(0, size)), Error) << size;
  }
}

TEST(Text, LimitsNesting) {
  constexpr int kDeep = 100'000;
  for (const std::string& body : {
           repeated("\"stablehlo.case\"() ({", kDeep),
           "stablehlo.tuple : " + repeated("tuple<", kDeep),
           "stablehlo.iota : tensor<" + repeated("complex<", kDeep),
           "stablehlo.abs %x {a = " + repeated("[{a = ", kDeep),
           "stablehlo.abs %x, a = " + repeated("[", kDeep),
       }) {
    EXPECT_TRUE(refuses(main_with(body), "nest more than 256 deep"));
  }
}

TEST(Text, LimitsWhatAliasesMultiply) {
  std::string aliases = "!t0 = tensor<f32>\n";
  for (int i = 0; i < 60; ++i) aliases += cat("!t", i + 1, " = tuple<!t", i, ", !t", i, ">\n");
  EXPECT_TRUE(refuses(aliases, "a tuple is too large"));
}

}  // namespace
}  // namespace kermes::import
