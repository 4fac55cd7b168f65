#include "pjrt/serialization.h"

#include "support/error.h"
#include "support/protobuf.h"

// The layout is kMagic, and then a protocol buffer with the fields below.

namespace kermes::pjrt {
namespace {

constexpr std::string_view kMagic = "Kermes executable\n";
constexpr int64_t kFormatVersion = 1;

enum Field {
  kVersion = 1,
  kFingerprint = 2,
  kOptions = 3,
  kProgram = 4,
  kCode = 5,
  kDeterministic = 6
};

}  // namespace

// libstdc++'s MurmurHash, which is linked in, and which its ABI keeps the same.
std::string fingerprint(const Recipe& recipe) {
  std::hash<std::string> hash;
  return cat(hash(recipe.program), '-', hash(recipe.options),
             recipe.deterministic ? "-deterministic" : "");
}

std::string serialize(const Recipe& recipe, const compiler::MachineCode& code) {
  using protobuf::encode;
  return cat(kMagic, encode(kVersion, kFormatVersion), encode(kFingerprint, fingerprint(recipe)),
             encode(kOptions, recipe.options), encode(kProgram, recipe.program),
             encode(kCode, compiler::encode(code)),
             recipe.deterministic ? encode(kDeterministic, 1) : "");
}

StoredExecutable deserialize(std::string_view bytes) try {
  using protobuf::field;
  if (!bytes.starts_with(kMagic)) invalid_argument("Kermes did not write it");
  bytes.remove_prefix(kMagic.size());
  if (int64_t version = protobuf::integer_field(bytes, kVersion).value_or(0);
      version != kFormatVersion) {
    invalid_argument("its format is version ", version, ", and this Kermes reads ", kFormatVersion);
  }
  Recipe recipe{std::string(field(bytes, kProgram)), std::string(field(bytes, kOptions)),
                protobuf::integer_field(bytes, kDeterministic).value_or(0) != 0};
  if (field(bytes, kFingerprint) != fingerprint(recipe)) invalid_argument("its checksum is wrong");
  std::string_view code = field(bytes, kCode);
  if (code.empty()) return {std::move(recipe)};
  return {std::move(recipe), compiler::decode_machine_code(code)};
} catch (const Error& error) {
  invalid_argument("The executable cannot be loaded: ", error.what(), ". Compile it again");
}

}  // namespace kermes::pjrt
