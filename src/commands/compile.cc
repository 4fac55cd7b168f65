#include "commands/compile.h"

#include "compiler/target.h"
#include "ir/printer.h"
#include "support/options.h"

namespace kermes::commands {

std::string compile(const ir::Program& program, std::string_view target_name,
                    std::optional<codegen::Stage> stage) {
  auto target = compiler::Target::named(target_name);
  ir::Program optimized =
      passes::optimize(program, target.pass_options(read_options().deterministic));
  if (!stage) return to_string(optimized);

  std::vector<kernel::Kernel> kernels;
  for (const plan::Fusion& fusion : target.plan(optimized).fusions) {
    kernels.push_back(target.schedule(fusion));
  }
  std::string output;
  target.generate_together(kernels, [&](codegen::Stage reached, std::string_view contents) {
    if (reached == *stage) output = contents;
  });
  return output;
}

}  // namespace kermes::commands
