// The custom call that a Pallas kernel becomes: see ir/grid.h. Its one called computation is the
// body, its operands lack the items' numbers, and its backend_config is how many items there are.
// Exported programs hold it, so this never changes.
#include "ir/grid.h"

#include <charconv>

#include "import/rules/rules.h"
#include "support/text.h"

namespace kermes::import {
namespace {

constexpr int64_t kMaxItems = 1 << 26;

ir::Values grid(Site& site) {
  const auto& called = site.attribute<tree::Array>("called_computations");
  const auto* name =
      called.size() == 1 ? std::get_if<std::string_view>(&called[0]->value) : nullptr;
  site.require(name, "it calls one function");
  std::string_view config = site.text("backend_config");
  int64_t items = 0;
  std::from_chars(config.data(), config.data() + config.size(), items);
  site.require(items > 0, "backend_config must be the number of items");
  if (items > kMaxItems)
    site.unsupported(cat("a grid of more than ", kMaxItems, " parallel steps"));

  ir::Op op = ir::make_grid(site.b, site.operands, site.function(*name), items);
  site.require(ir::is_grid(op), "the function must take an i32 last, and give a result");
  return site.b.add(std::move(op)).results();
}

constexpr NamedRule kRules[] = {{"@kermes.grid", grid}};

}  // namespace

Rules grid_rules() { return kRules; }

}  // namespace kermes::import
