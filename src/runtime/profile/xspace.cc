// The fields' numbers are those of xplane.proto, and the names are those of XLA's GPU tracer.

#include "runtime/profile/xspace.h"

#include <algorithm>
#include <map>

#include "support/protobuf.h"
#include "support/text.h"

namespace kermes::runtime {
namespace {

using protobuf::encode;
using Activity = Trace::Activity;
using Kind = Trace::Kind;

constexpr std::string_view kLines[] = {"Compute", "MemcpyH2D", "MemcpyD2H", "MemcpyP2P",
                                       "Collectives"};

// Kernels and a program's copies share a queue, and so a line.
int line_of(Kind kind) {
  return std::max(static_cast<int>(kind) - static_cast<int>(Kind::Copy), 0);
}

int64_t nanoseconds(Trace::Clock::time_point time) {
  return duration_cast<std::chrono::nanoseconds>(time.time_since_epoch()).count();
}

// The names of events, or those of their statistics. A plane refers to each by a number.
class Names {
 public:
  int64_t id_of(std::string_view name) {
    return ids_.try_emplace(std::string(name), std::ssize(ids_) + 1).first->second;
  }

  std::string as_map(int field) const {
    enum { kKey = 1, kValue = 2, kId = 1, kName = 2 };
    std::string entries;
    for (const auto& [name, id] : ids_) {
      entries +=
          encode(field, encode(kKey, id) + encode(kValue, encode(kId, id) + encode(kName, name)));
    }
    return entries;
  }

 private:
  std::map<std::string, int64_t> ids_;
};

class Plane {
 public:
  // In order of their starts.
  void add(const Activity& activity) {
    enum { kEvents = 4, kMetadata = 1, kOffset = 2, kDuration = 3, kPicoseconds = 1000 };
    auto [at, is_new] = lines_.try_emplace(line_of(activity.kind));
    Line& line = at->second;
    if (is_new) line.origin = line.end = nanoseconds(activity.start);
    // A viewer drops a slice that overlaps the one before, so that part is cut off.
    int64_t start = std::max(line.end, nanoseconds(activity.start));
    int64_t length = std::max<int64_t>(nanoseconds(activity.end) - start, 1);
    line.end = start + length + 1;
    std::string name = name_of(activity);
    line.events +=
        encode(kEvents, encode(kMetadata, events_.id_of(name)) +
                            encode(kOffset, (start - line.origin) * kPicoseconds) +
                            encode(kDuration, length * kPicoseconds) + stats_of(activity, name));
  }

  std::string serialize(int device, bool is_host) const {
    enum { kId = 1, kName = 2, kLineList = 3, kEventNames = 4, kStatNames = 5, kOrigin = 3 };
    std::string fields =
        encode(kId, device) + encode(kName, is_host ? cat("/device:CUSTOM:Kermes host ", device)
                                                    : cat("/device:GPU:", device));
    for (const auto& [id, line] : lines_) {
      fields += encode(kLineList, encode(kId, id + 1) +
                                      encode(kName, cat("Stream #", id + 1, '(', kLines[id], ')')) +
                                      encode(kOrigin, line.origin) + line.events);
    }
    return fields + events_.as_map(kEventNames) + stats_.as_map(kStatNames);
  }

 private:
  struct Line {
    int64_t origin = 0, end = 0;
    std::string events;
  };

  static std::string name_of(const Activity& activity) {
    if (activity.kind == Kind::Kernel) return activity.program->kernels[activity.fusion].name;
    if (activity.kind == Kind::Collective) return activity.collective;
    return activity.kind == Kind::Copy ? "MemcpyD2D" : std::string(kLines[line_of(activity.kind)]);
  }

  std::string stats_of(const Activity& activity, const std::string& name) {
    enum { kStats = 4, kMetadata = 1, kInteger = 4, kReference = 7 };
    std::string stats;
    auto add = [&](std::string_view key, int field, int64_t value) {
      stats += encode(kStats, encode(kMetadata, stats_.id_of(key)) + encode(field, value));
    };
    auto add_text = [&](std::string_view key, std::string_view text) {
      add(key, kReference, stats_.id_of(text));
    };
    if (const Trace::Program& program = activity.program) {
      add_text("hlo_op", name);
      add_text("hlo_module", program->name);
      add("program_id", kInteger, program->id);
      add_text("tf_op", cat(program->name, '/', name, ':'));
    }
    if (activity.kind == Kind::Kernel) {
      const ProgramLabels::Kernel& kernel = activity.program->kernels[activity.fusion];
      add_text("kernel_details",
               cat("grid:", kernel.groups, ",1,1 block:", kernel.threads, ",1,1"));
      if (kernel.source) add_text("source", *kernel.source);
    } else if (activity.kind == Kind::Collective) {
      add("bytes", kInteger, activity.bytes);
    } else {
      add_text("memcpy_details", cat("size:", activity.bytes));
    }
    return stats;
  }

  std::map<int, Line> lines_;
  Names events_, stats_;
};

}  // namespace

std::string xspace(std::vector<Activity> activities) {
  constexpr int kPlanes = 1;
  std::ranges::stable_sort(activities, {}, &Activity::start);
  std::map<std::pair<int, bool>, Plane> planes;
  for (const Activity& activity : activities)
    planes[{activity.device, activity.is_on_host}].add(activity);
  std::string fields;
  for (const auto& [device, plane] : planes)
    fields += encode(kPlanes, plane.serialize(device.first, device.second));
  return fields;
}

}  // namespace kermes::runtime
