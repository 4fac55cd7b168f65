// What each StableHLO op becomes, one file a subject. A rule adds core ops to `site.b` and
// returns the op's results, which are then checked against the types that it declares.
#pragma once

#include <span>

#include "import/site.h"
#include "ir/term.h"

namespace kermes::import {

using Rule = ir::Values (*)(Site& site);
// A name that starts with "@" is the target of a custom call.
using NamedRule = std::pair<std::string_view, Rule>;
using Rules = std::span<const NamedRule>;

Rules check_rules();
Rules arithmetic_rules();
Rules bit_rules();
Rules movement_rules();
Rules indexing_rules();
Rules reduction_rules();
Rules fft_rules();
Rules sort_rules();
Rules random_rules();
Rules control_rules();
Rules region_rules();
Rules linalg_rules();
Rules product_rules();
Rules batch_norm_rules();
Rules dynamic_rules();
Rules chlo_rules();
Rules chlo_scan_rules();
Rules collective_rules();
Rules sharding_rules();
Rules transfer_rules();
Rules grid_rules();

// What the rule of the op `name` makes of `site`, for an op that is another one in disguise.
ir::Values apply_rule(std::string_view name, Site& site);

ir::Values constant(Site& site);    // The op's attribute `value`.
ir::Values check_call(Site& site);  // A custom call whose target starts with "check.".

// Integers in the order -NaN < -inf < ... < -0 < +0 < ... < +inf < +NaN.
ir::Term total_order_key(ir::Term x);

}  // namespace kermes::import
