#include "compiler/host_trial.h"

#include <gtest/gtest.h>

#include "codegen/host/compile.h"

namespace kermes::compiler {
namespace {

TEST(HostTrial, ThisProcessorPassesInEveryTypeThatHasAnInstruction) {
  using enum ir::ElementType;
  for (ir::ElementType type : {I8, U8, I16, BF16})
    EXPECT_TRUE(multiplies_rightly(codegen::host::detect_cpu(), type)) << to_string(type);
}

}  // namespace
}  // namespace kermes::compiler
