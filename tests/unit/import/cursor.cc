#include "import/bytecode/cursor.h"

#include "bytecode_writer.h"

namespace kermes::import::bytecode {
namespace {

using namespace std::string_view_literals;

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;

TEST(Cursor, ReadsPrefixVarints) {
  EXPECT_EQ(Cursor("\x01").varint(), 0);
  EXPECT_EQ(Cursor("\xff").varint(), 127);
  EXPECT_EQ(Cursor("\x02\x02").varint(), 128);
  EXPECT_EQ(Cursor("\x80\xff\xff\xff\xff\xff\xff\xff").varint(), (uint64_t{1} << 56) - 1);
  EXPECT_EQ(Cursor("\0\xff\xff\xff\xff\xff\xff\xff\xff"sv).varint(), UINT64_MAX);
}

TEST(Cursor, ReadsVarintsOfEveryLength) {
  for (int bit = 0; bit < 64; ++bit) {
    uint64_t power = uint64_t{1} << bit;
    std::string bytes = varints({power - 1, power});
    Cursor in(bytes);
    EXPECT_EQ(in.varint(), power - 1);
    EXPECT_EQ(in.varint(), power);
    EXPECT_TRUE(in.done());
  }
}

TEST(Cursor, ReadsZigzagIntegers) {
  std::string bytes = varints({0, 1, 2, UINT64_MAX - 1, UINT64_MAX});
  Cursor in(bytes);
  for (int64_t expected : std::vector<int64_t>{0, -1, 1, INT64_MAX, INT64_MIN}) {
    EXPECT_EQ(in.signed_varint(), expected);
  }
}

TEST(Cursor, SkipsThePaddingOfAnAlignedSection) {
  std::string bytes = '\x85' + varints({2, 8}) + std::string(5, '\xcb') + "hi";
  auto [id, data] = Cursor(bytes).section();
  EXPECT_EQ(id, 5);
  EXPECT_EQ(data.bytes(2), "hi");
}

TEST(Cursor, NeverReadsPastItsEnd) {
  EXPECT_TRUE(fails_with(kInvalid, "at byte 1: it ends too soon", [] { Cursor("\x02").varint(); }));
  EXPECT_TRUE(fails_with(kInvalid, "ends too soon", [] { Cursor("abc").terminated_string(); }));
  EXPECT_TRUE(fails_with(kInvalid, "ends too soon", [] { Cursor("abc").take(2).bytes(3); }));
}

TEST(Cursor, RefusesACountThatTheBytesCannotFill) {
  std::string bytes = varint(uint64_t{1} << 40) + "abc";
  EXPECT_TRUE(fails_with(kInvalid, "a list is longer", [&] { Cursor(bytes).count(); }));
}

}  // namespace
}  // namespace kermes::import::bytecode
