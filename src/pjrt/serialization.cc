#include "pjrt/serialization.h"

#include "compiler/checksum.h"
#include "support/error.h"
#include "support/protobuf.h"

// The layout is kMagic, and then a protocol buffer with the fields below.

namespace kermes::pjrt {
namespace {

constexpr std::string_view kMagic = "Kermes executable\n";
constexpr int64_t kFormatVersion = 2;

enum Field {
  kVersion = 1,
  kFingerprint = 2,
  kOptions = 3,
  kProgram = 4,
  kCode = 5,
  kDeterministic = 6
};

// Version 1 differs only in its checksums, which were libstdc++'s std::hash.
std::string fingerprint_in_version_1(const Recipe& recipe) {
  std::hash<std::string> hash;
  return cat(hash(recipe.program), '-', hash(recipe.options),
             recipe.deterministic ? "-deterministic" : "");
}

}  // namespace

std::string fingerprint(const Recipe& recipe) {
  return cat(compiler::checksum(recipe.program), '-', compiler::checksum(recipe.options),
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
  int64_t version = protobuf::integer_field(bytes, kVersion).value_or(0);
  if (version < 1 || version > kFormatVersion) {
    invalid_argument("its format is version ", version, ", and this Kermes reads up to ",
                     kFormatVersion);
  }
  Recipe recipe{std::string(field(bytes, kProgram)), std::string(field(bytes, kOptions)),
                protobuf::integer_field(bytes, kDeterministic).value_or(0) != 0};
  bool is_current = version == kFormatVersion;
  if (field(bytes, kFingerprint) !=
      (is_current ? fingerprint(recipe) : fingerprint_in_version_1(recipe)))
    invalid_argument("its checksum is wrong");
  // Another build's machine code is never used, so an older version's need not be read.
  return {std::move(recipe),
          is_current ? compiler::decode_machine_code(field(bytes, kCode)) : std::nullopt};
} catch (const Error& error) {
  invalid_argument("The executable cannot be loaded: ", error.what(), ". Compile it again");
}

}  // namespace kermes::pjrt
