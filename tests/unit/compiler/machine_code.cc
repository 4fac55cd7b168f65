#include "compiler/machine_code.h"

#include <gtest/gtest.h>

#include "compiler/checksum.h"
#include "support/error.h"

namespace kermes::compiler {
namespace {

std::string example() {
  KernelCode kernel{"signature", {"name", 1LL << 40, 256, 64, std::string("co\0de", 5)}};
  return encode({"gfx942", {std::make_shared<const KernelCode>(kernel)}});
}

std::string refusal(std::string_view bytes) try {
  decode_machine_code(bytes);
  return "";
} catch (const Error& error) {
  return error.what();
}

TEST(MachineCode, IsReadAsItWasWritten) {
  MachineCode code = decode_machine_code(example()).value();
  EXPECT_EQ(code.processor, "gfx942");
  EXPECT_EQ(code.kernels.at(0)->binary.groups, 1LL << 40);
  EXPECT_EQ(encode(code), example());
}

TEST(MachineCode, AnyChangeIsNoticed) {
  for (size_t i = 0; i < example().size(); ++i) {
    std::string bytes = example();
    EXPECT_NE(refusal(bytes.substr(0, i)), "");
    bytes[i] ^= 1;
    EXPECT_EQ(refusal(bytes), "its checksum is wrong");
  }
}

TEST(MachineCode, AnotherBuildsIsNotUsedWhateverFollowsItsId) {
  for (const std::string& id : {std::string("abc"), build_id() + '0'}) {
    std::string rest = id + '\n' + std::string(20, '\xff');
    EXPECT_FALSE(decode_machine_code(checksum(rest) + rest));
  }
}

// Stored executables hold it, so it may never change. This is BLAKE3's published value for no
// input.
TEST(Checksum, IsBlake3) { EXPECT_EQ(checksum(""), "af1349b9f5f9a1a6a0404dea36dcc949"); }

}  // namespace
}  // namespace kermes::compiler
