// What LLVM makes of each IR operation on each type gives the host processor's answer.
#include <random>

#include "sim_isa/differential.h"

namespace kermes::sim::isa {
namespace {

using Names = std::vector<std::string>;

class Arithmetic : public CardTest {
 protected:
  // Adds `body` once for each of `ops`, which stands in it as `$op`.
  void add(const std::string& type, const std::string& body, const Names& ops = {""},
           const std::string& result = "") {
    const bool is_vector = type[0] == '<';
    const std::map<std::string, std::string> names = {
        {"B", is_vector ? type.substr(0, type.rfind(' ')) + " i1>" : "i1"}};
    for (const std::string& op : ops) {
      snippets_.push_back(
          {type, fill_in(fill_in(body, {{"op", op}}), names), result.empty() ? type : result});
    }
  }

  void check() { expect_same_as_host(card_, snippets_); }

  std::vector<Snippet> snippets_;
};

KERMES_TEST_ON_FAMILIES(Arithmetic, "gfx942", "gfx1100", "gfx1201");

std::string constant(const std::string& type, int64_t value) {
  const std::string digits = std::to_string(value);
  return type[0] == '<' ? "splat (" + type.substr(type.rfind(' ') + 1, 3) + " " + digits + ")"
                        : digits;
}

TEST_P(Arithmetic, Integers) {
  for (const auto& [type, bits] : std::map<std::string, int>{
           {"i8", 8}, {"i16", 16}, {"i32", 32}, {"i64", 64}, {"<2 x i16>", 16}}) {
    add(type, "%r = $op $T %a, %b", {"add", "sub", "mul", "and", "or", "xor"});
    add(type, "%r = $op $T %a, " + constant(type, -77), {"add", "mul", "udiv", "srem"});
    add(type, "%n = and $T %b, " + constant(type, bits - 1) + "\n %r = $op $T %a, %n",
        {"shl", "lshr", "ashr"});
    add(type, "%d = or $T %b, " + constant(type, 1) + "\n %r = $op $T %a, %d", {"udiv", "urem"});
    add(type,
        "%n = ashr $T %a, " + constant(type, 1) + "\n %d = or $T %b, " + constant(type, 1) +
            "\n %r = $op $T %n, %d",
        {"sdiv", "srem"});
    add(type, "%r = call $T @llvm.$op($T %a, $T %b)",
        {"smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"});
    add(type, "%r = call $T @llvm.$op($T %a)", {"ctpop", "bitreverse"});
    if (bits > 8) add(type, "%r = call $T @llvm.bswap($T %a)");
    add(type, "%r = call $T @llvm.$op($T %a, i1 0)", {"ctlz", "cttz", "abs"});
    add(type, "%r = call $T @llvm.$op($T %a, $T %b, $T %c)", {"fshl", "fshr"});
    add(type, "%p = mul $T %a, %b\n %r = add $T %p, %c");
    add(type, "%p = icmp $op $T %a, %b\n %r = select $B %p, $T %c, $T %a",
        {"eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"});
  }
  check();
}

TEST_P(Arithmetic, Floats) {
  for (const std::string type :
       {"half", "bfloat", "float", "double", "<2 x half>", "<2 x float>"}) {
    add(type, "%r = $op $T %a, %b", {"fadd", "fsub", "fmul", "fdiv"});
    add(type, "%r = call $T @llvm.$op($T %a)",
        {"sqrt", "fabs", "floor", "ceil", "trunc", "rint", "round"});
    add(type, "%r = call $T @llvm.$op($T %a, $T %b)", {"minimum", "maximum", "copysign"});
    add(type, "%m = call $T @llvm.$op($T %a, $T %b)\n %r = fadd $T %m, zeroinitializer",
        {"minnum", "maxnum"});
    add(type, "%n = fneg $T %a\n %m = call $T @llvm.fabs($T %b)\n %r = $op $T %n, %m",
        {"fadd", "fmul"});
    if (type != "bfloat")
      add(type, "%n = fneg $T %c\n %r = call $T @llvm.fma($T %a, $T %b, $T %n)");
    add(type, "%p = fcmp $op $T %a, %b\n %r = select $B %p, $T %c, $T %a",
        {"oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge",
         "uno"});
  }
  check();
}

TEST_P(Arithmetic, FloatConstantsAndParts) {
  for (const std::string type : {"half", "float", "double"}) {
    add(type, "%r = fmul $T %a, $op", {"0.5", "-4.0", "3.0", "1000.0"});
    add(type, "%r = call $T @llvm.fma($T %a, $T $op)", {"%b, $T 10.0", "10.0, $T %b"});
    add(type,
        "%m = call $T @llvm.maxnum($T %a, $T $op)\n %n = call $T @llvm.minnum($T %m, $T 1.0)\n"
        "%r = fadd $T %n, 0.0",
        {"0.0", "-2.0"});
    add(type, "%p = call i1 @llvm.is.fpclass($T %a, i32 $op)\n %r = zext i1 %p to i32",
        {"3", "516", "144", "264", "96", "682"}, "i32");
    add(type,
        "%e = call i16 @llvm.fptosi.sat($T %b)\n %w = sext i16 %e to i32\n"
        "%r = call $T @llvm.ldexp($T %a, i32 %w)");
    add(type, "%s = call {$T, i32} @llvm.frexp($T %a)\n %r = extractvalue {$T, i32} %s, 0");
  }
  add("<2 x half>", "%r = fadd $T %a, <half $op>",
      {"1.0, half 1.0", "0.0, half 2.0", "3.0, half 0.5"});
  add("<2 x float>", "%r = fmul $T %a, <float $op>", {"2.0, float 2.0", "1.0, float 3.0"});
  for (const std::string type : {"<2 x half>", "<2 x float>"}) {
    add(type, "%s = shufflevector $T %a, $T %b, <2 x i32> <i32 $op>\n %r = fmul $T %s, %c",
        {"1, i32 0", "0, i32 0", "1, i32 2", "3, i32 3"});
  }
  const std::string mixed =
      "%x = fpext $T %a to <2 x float>\n %y = fpext $T %b to <2 x float>\n %z = fpext $T %c to <2 "
      "x float>\n"
      "%n = fneg <2 x float> %y\n"
      "%$op = call <2 x float> @llvm.fma(<2 x float> %x, <2 x float> %n, <2 x float> %z)\n";
  add("<2 x half>", mixed, {"r"}, "<2 x float>");
  add("<2 x half>", mixed + "%r = fptrunc <2 x float> %w to $T", {"w"});
  check();
}

// Random bits seldom give a quotient near the ends of the range, where the hardware rescales.
TEST_P(Arithmetic, QuotientsAtTheEdges) {
  const std::string body = R"(
    %x = call {$T, i32} @llvm.frexp($T %a)
    %y = call {$T, i32} @llvm.frexp($T %b)
    %top = extractvalue {$T, i32} %x, 0
    %bottom = extractvalue {$T, i32} %y, 0
    %n = call $T @llvm.ldexp($T %top, i32 $n)
    %d = call $T @llvm.ldexp($T %bottom, i32 $d)
    %r = fdiv $T %n, %d)";
  for (const auto& [type, limit] : {std::pair("float", 128), {"double", 1024}}) {
    for (const int top : {-limit - 10, 3 - limit, -9, 0, 3, limit - 30, limit}) {
      for (const int bottom : {-limit - 10, -limit / 2, -1, 0, 1, 3, 12, limit - 1, limit}) {
        add(type, fill_in(body, {{"n", std::to_string(top)}, {"d", std::to_string(bottom)}}));
      }
    }
  }
  check();
}

TEST_P(Arithmetic, Conversions) {
  const Names integers = {"i8", "i16", "i32", "i64"};
  const Names floats = {"half", "bfloat", "float", "double"};
  for (size_t i = 0; i < 4; ++i) {
    for (size_t j = 0; j < 4; ++j) {
      add(integers[i], "%r = $op $T %a to $R", {"sitofp", "uitofp"}, floats[j]);
      add(floats[j], "%r = call $R @llvm.$op.sat($T %a)", {"fptosi", "fptoui"}, integers[i]);
      if (i >= j) continue;
      add(integers[i], "%r = $op $T %a to $R", {"sext", "zext"}, integers[j]);
      if (j < 2) continue;
      add(floats[i], "%r = fpext $T %a to $R", {""}, floats[j]);
      add(floats[j], "%r = fptrunc $T %a to $R", {""}, floats[i]);
    }
  }
  add("<4 x i8>", "%r = $op $T %a to $R", {"uitofp", "sitofp"}, "<4 x float>");
  add("<4 x float>", "%r = fptrunc $T %a to $R", {""}, "<4 x half>");
  add("<4 x float>", "%r = fptrunc $T %a to $R", {""}, "<4 x bfloat>");
  check();
}

TEST_P(Arithmetic, VectorsIndexedAtRunTime) {
  for (const std::string element : {"i8", "i16", "i32"}) {
    const std::string prologue = fill_in(
        "%v = shufflevector $T %a, $T %b, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, "
        "i32 6, i32 7,"
        "i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>\n"
        "%x = extractelement $T %c, i32 0\n %n = and $E %x, 15\n"
        "%y = extractelement $T %c, i32 1\n %m = and $E %y, 15\n"
        "%w = insertelement <16 x $E> %v, $E %y, $E %n\n"
        "%r = extractelement <16 x $E> %w, $E %m",
        {{"E", element}});
    add("<8 x " + element + ">", prologue, {""}, element);
  }
  check();
}

// Chains of operations reach the instructions that LLVM forms by combining: three-operand forms,
// bit fields, byte permutes, SDWA, 24-bit products, VOPD pairs.
std::string random_chain(const std::string& type, int bits, std::mt19937& random) {
  const auto pick = [&](const Names& names) { return names[random() % names.size()]; };
  Names values = {"%a", "%b", "%c"};
  std::string body;
  for (int step = 0; step < 14; ++step) {
    const uint64_t masks[] = {0xff, 0xff00, 0xffff, 0xffffff, 0xffff0000, ~0ULL, 31, random()};
    const int64_t mask = int64_t(masks[random() % 8] << (64 - bits)) >> (64 - bits);
    const std::string other = random() % 3 ? pick(values) : constant(type, mask);
    const std::string count = constant(type, (random() % 2 ? random() : random() * 8) % bits);
    const std::string name = "%v" + std::to_string(step);
    const std::string line =
        pick({"$v = " + pick({"add", "sub", "mul"}) + " $T $x, $y",
              "$v = " + pick({"and", "and", "or", "xor"}) + " $T $x, $y",
              "$v = " + pick({"shl", "lshr", "ashr"}) + " $T $x, " + count,
              "$v = call $T @llvm." + pick({"smin", "smax", "umin", "umax"}) + "($T $x, $T $y)",
              "$v.p = icmp " + pick({"eq", "ult", "sgt"}) +
                  " $T $x, $y\n $v = select $B $v.p, $T $y, $T " + pick(values)});
    body +=
        fill_in(line,
                {{"v", name}, {"x", random() % 2 ? values.back() : pick(values)}, {"y", other}}) +
        "\n";
    values.push_back(name);
  }
  return body + "%s = xor $T %v12, %v9\n %t = add $T %v5, %v13\n %r = add $T %s, %t";
}

TEST_P(Arithmetic, RandomChains) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  for (const auto& [type, bits] : std::map<std::string, int>{{"i8", 8},
                                                             {"i16", 16},
                                                             {"i32", 32},
                                                             {"i64", 64},
                                                             {"<2 x i16>", 16},
                                                             {"<2 x i32>", 32}}) {
    for (int i = 0; i < 12; ++i) add(type, random_chain(type, bits, random));
  }
  check();
}

}  // namespace
}  // namespace kermes::sim::isa
