// How LLVM's code generator for x86 is steered, mostly so that it ends sooner.
#pragma once

#include <llvm/IR/Module.h>

namespace kermes::codegen::host {

// For a module that has been optimised.
void prepare_for_x86(llvm::Module& module);

// Whether a pass gains nothing on most loops, which are already vectors with simple addresses.
// Together such passes take a third of the time.
bool is_idle_pass(llvm::StringRef name, llvm::StringRef features);
// The exception is a loop that sums products, where every instruction counts.
bool needs_every_pass(const llvm::Module& module);

}  // namespace kermes::codegen::host
