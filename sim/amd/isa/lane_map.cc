#include "isa/lane_map.h"

namespace kermes::sim::isa {
namespace {

constexpr int kNone = LaneMap::kNoLane;

// A row is 16 lanes.
int in_row(int lane, int position) {
  return position >= 0 && position < 16 ? (lane & ~15) + position : kNone;
}

constexpr struct {
  std::string_view name;
  int (*source)(int lane, int n);
} kPatterns[] = {
    {"row_shl", [](int lane, int n) { return in_row(lane, lane % 16 + n); }},
    {"row_shr", [](int lane, int n) { return in_row(lane, lane % 16 - n); }},
    {"row_ror", [](int lane, int n) { return in_row(lane, (lane - n) & 15); }},
    {"row_share", in_row},
    {"row_newbcast", in_row},
    {"row_xmask", [](int lane, int n) { return lane ^ n; }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_bcast", [](int lane, int n) { return lane > n ? (lane & ~n) - 1 : kNone; }},
    {"wave_shl", [](int lane, int) { return lane < 63 ? lane + 1 : kNone; }},
    {"wave_shr", [](int lane, int) { return lane > 0 ? lane - 1 : kNone; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) & 63; }},
    {"wave_ror", [](int lane, int) { return (lane - 1) & 63; }},
};

bool decode_sources(const Assembly& assembly, LaneMap& map) {
  for (const char* name : {"quad_perm", "dpp8"}) {
    const std::vector<int64_t> picks = assembly.list(name);
    if (picks.empty()) continue;
    for (size_t lane = 0; lane < kMaxLanes; ++lane) {
      map.source[lane] = lane - lane % picks.size() + picks[lane % picks.size()];
    }
    return true;
  }
  for (const auto& pattern : kPatterns) {
    if (!assembly.has(pattern.name)) continue;
    const int n = assembly.number(pattern.name);
    for (int lane = 0; lane < kMaxLanes; ++lane) map.source[lane] = pattern.source(lane, n);
    return true;
  }
  return false;
}

}  // namespace

uint64_t LaneMap::gather(const Row& in, uint64_t exec, Row& out) const {
  const uint64_t readable = reads_inactive ? ~uint64_t{0} : exec;
  uint64_t missing = 0;
  for_each_lane(exec, [&](uint32_t lane) {
    const uint32_t from = source[lane];
    const bool valid = from != kNoLane && (readable >> from & 1);
    out[lane] = valid ? in[from] : 0;
    missing |= uint64_t{!valid} << lane;
  });
  return exec & enabled & (missing_is_zero ? exec : ~missing);
}

std::optional<LaneMap> decode_dpp(const Assembly& assembly) {
  LaneMap map;
  if (!decode_sources(assembly, map)) return std::nullopt;
  map.reads_inactive = assembly.number("fi") != 0;
  map.missing_is_zero = assembly.has("bound_ctrl") || assembly.has("dpp8");
  const int64_t rows = assembly.number("row_mask", 15);
  const int64_t banks = assembly.number("bank_mask", 15);
  map.enabled = 0;
  for (uint32_t lane = 0; lane < kMaxLanes; ++lane) {
    map.enabled |= uint64_t(rows >> lane / 16 & banks >> lane / 4 % 4 & 1) << lane;
  }
  return map;
}

}  // namespace kermes::sim::isa
