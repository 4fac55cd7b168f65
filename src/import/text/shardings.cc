// Shardy's attributes. See import/meshes.h for what they become.
#include "import/text/parts.h"

namespace kermes::import::text {

const tree::Attribute* PartReader::sdy_attribute(std::string_view name) {
  if (name == "#sdy.mesh") return mesh();
  if (name == "#sdy.sharding") return sharding();
  if (name != "#sdy.sharding_per_value" && name != "#sdy") return nullptr;
  in_.expect("<");
  if (name == "#sdy" && !in_.accept("manual_axes")) return nullptr;
  const tree::Attribute* inner = name == "#sdy" ? axes() : shardings();
  in_.expect(">");
  return inner;
}

// <["a"=2, "b"=4], device_ids=[...]>
const tree::Attribute* PartReader::mesh() {
  tree::Array axes;
  in_.expect("<");
  if (in_.peek() == '[') {
    in_.list("[", "]", [&] {
      const tree::Attribute* name = keep({string()});
      in_.expect("=");
      axes.push_back(keep({tree::Dictionary{{"name", name}, {"size", keep({in_.integer()})}}}));
    });
    in_.accept(",");
  }
  tree::Dictionary entries = bare_fields();
  entries.emplace_back("axes", keep({std::move(axes)}));
  in_.expect(">");
  return keep({std::move(entries)});
}

// {"a", "b":(1)2}, and in a dimension perhaps a last "?".
const tree::Attribute* PartReader::axes(bool* is_open) {
  tree::Array axes;
  in_.list("{", "}", [&] {
    if (is_open && in_.accept("?")) {
      *is_open = true;
      return;
    }
    tree::Dictionary axis{{"name", keep({string()})}};
    if (in_.accept(":")) {
      in_.expect("(");
      const tree::Attribute* before = keep({in_.integer()});
      in_.expect(")");
      tree::Dictionary part{{"before", before}, {"size", keep({in_.integer()})}};
      axis.emplace_back("part", keep({std::move(part)}));
    }
    axes.push_back(keep({std::move(axis)}));
  });
  return keep({std::move(axes)});
}

// <@mesh, [{"a"}, {?}p1], replicated={"b"}, unreduced={"c"}>
const tree::Attribute* PartReader::sharding() {
  in_.expect("<");
  tree::Dictionary entries{{"mesh", in_.accept("mesh") ? mesh() : keep({symbol()})}};
  in_.expect(",");
  tree::Array dims;
  in_.list("[", "]", [&] {
    bool is_open = false;
    const tree::Attribute* own = axes(&is_open);
    if (in_.accept_letter('p')) in_.integer();  // A priority, which only orders propagation.
    dims.push_back(
        keep({tree::Dictionary{{"axes", own}, {"is_closed", keep({int64_t{!is_open}})}}}));
  });
  entries.emplace_back("dims", keep({std::move(dims)}));
  bool is_sum = true;
  while (in_.accept(",")) {
    std::string_view name = in_.word();
    in_.expect("=");
    if (in_.peek() != '{') is_sum = in_.word() == "sum";
    entries.emplace_back(name, axes());
  }
  in_.expect(">");
  // The first entry of a name is the one that counts.
  const tree::Attribute* none = keep({tree::Array{}});
  entries.insert(
      entries.end(),
      {{"replicated", none}, {"unreduced", none}, {"combiner", keep({int64_t{!is_sum}})}});
  return keep({std::move(entries)});
}

const tree::Attribute* PartReader::shardings() {
  tree::Array items;
  in_.list("[", "]", [&] { items.push_back(sharding()); });
  return keep({std::move(items)});
}

}  // namespace kermes::import::text
