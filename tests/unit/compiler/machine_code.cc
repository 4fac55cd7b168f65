#include "compiler/machine_code.h"

#include <gtest/gtest.h>

#include <cstring>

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

TEST(MachineCode, AnotherBuildsIsNotUsed) {
  std::string bytes = example(), other(build_id().size(), 'x');
  bytes.replace(bytes.find(build_id()), other.size(), other);
  size_t checksum = std::hash<std::string>{}(bytes.substr(sizeof checksum));
  std::memcpy(bytes.data(), &checksum, sizeof checksum);
  EXPECT_FALSE(decode_machine_code(bytes));
}

TEST(MachineCode, AnotherBuildsIsNotUsedWhateverFollowsItsId) {
  std::string rest = std::string("\3\0\0\0\0\0\0\0", 8) + "abc" + std::string(20, '\xff');
  size_t checksum = std::hash<std::string>{}(rest);
  EXPECT_FALSE(
      decode_machine_code(std::string(reinterpret_cast<char*>(&checksum), sizeof checksum) + rest));
}

}  // namespace
}  // namespace kermes::compiler
