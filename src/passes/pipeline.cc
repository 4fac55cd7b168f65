#include "passes/pipeline.h"

#include "ir/rewrite.h"
#include "passes/expand_complex.h"
#include "passes/expand_narrow.h"
#include "passes/expand_thin_dots.h"
#include "passes/fold_transposes.h"
#include "passes/fuse_attention.h"
#include "passes/keep_loops_resident.h"
#include "passes/merge_duplicates.h"
#include "passes/order_by_position.h"
#include "passes/remove_empty.h"
#include "passes/simplify.h"
#include "passes/simplify_control.h"
#include "passes/split_long_sums.h"

namespace kermes::passes {

namespace {

// Every pass copies the program, so those for rarer things run only if the program has them.
struct Contents {
  void add(const ir::Region& region) {
    for (const auto& op : region.ops) {
      has_control |= kind(op->opcode) == ir::OpKind::Control;
      for (const ir::Type& type : op->types) {
        has_complex |= is_complex(type.element);
        has_narrow |= is_narrow(type.element);
        has_empty |= type.size() == 0;
      }
      for (const ir::RegionPtr& inner : op->regions) add(*inner);
    }
  }

  bool has_complex = false, has_narrow = false, has_empty = false, has_control = false;
};

}  // namespace

ir::Program optimize(ir::Program program, const Options& options) {
  auto run = [&](std::string_view name, auto pass, const auto&... arguments) {
    program.main = pass(*program.main, arguments...);
    if (options.observe) options.observe(name, program);
  };
  Contents contents;
  contents.add(*program.main);
  if (contents.has_complex) run("expand_complex", expand_complex);
  // Second, since a complex number may be converted to a narrow type.
  if (contents.has_narrow) run("expand_narrow", expand_narrow, options.dot_types);
  if (contents.has_empty) run("remove_empty", remove_empty);
  // Before simplify, which can then fold the constants that have entered loops.
  if (contents.has_control) run("simplify_control", simplify_control);
  run("simplify", simplify);
  run("merge_duplicates", merge_duplicates);
  run("fold_transposes", fold_transposes);
  // After fold_transposes, so that its result is written in the order that is wanted.
  run("fuse_attention", fuse_attention, options.parallel_results);
  // Before expand_thin_dots, which rewrites every dot that has come to be in an Each.
  if (contents.has_control) run("keep_loops_resident", keep_loops_resident);
  run("expand_thin_dots", expand_thin_dots);
  // Before split_long_sums, which hides the positions behind a reshape.
  run("order_by_position", order_by_position);
  // After simplify, which has made each initial value safe to apply more than once.
  run("split_long_sums", split_long_sums, options.parallel_results);
  run("simplify", simplify);
  run("remove_dead_code", ir::rewrite_nested, ir::keep);
  return program;
}

}  // namespace kermes::passes
