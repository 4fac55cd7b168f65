// Whatever the bytes are, reading them must give a program or blame them. Their content picks the
// reader, so the seeds say whether text, bytecode or HLO is fuzzed.
#include "import/import.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using kermes::ErrorCode;
  try {
    kermes::import::read_checked_program({{data, size}});
  } catch (const kermes::Error& error) {
    if (error.code() != ErrorCode::InvalidArgument && error.code() != ErrorCode::Unimplemented)
      throw;
  }
  return 0;
}
