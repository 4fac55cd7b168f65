// Loop, Bundle and Update: one vector for each thread, and neighbouring threads on neighbouring
// vectors.

#include <algorithm>
#include <map>

#include "schedule/gpu/schedules.h"
#include "schedule/transposition.h"
#include "support/arithmetic.h"

namespace kermes::schedule::gpu {
namespace {

constexpr int kLineBytes = 128;
constexpr int kBankBytes = 4;
constexpr int kMaxTileSide = 64;
constexpr int64_t kMaxTileBytes = 32 << 10;

// A workgroup takes a tile a cache line long on both axes, and transposes it in shared memory.
class Tiles {
 public:
  Tiles(Context& c, const Transposition& t) : c_(c), t_(t), last_(t.sizes.size() - 1) {
    int narrowest = kBankBytes;
    for (ir::Value x : t.turned) {
      narrowest = std::min(narrowest, byte_size(x.element()));
      bytes_ += byte_size(x.element());
    }
    int side = std::min(kLineBytes / narrowest, kMaxTileSide);
    // What one axis is too short to use goes to the other.
    height_ = power_of_two(t.sizes[t.across], side);
    width_ = power_of_two(t.sizes[last_], side * side / height_);
    height_ = power_of_two(t.sizes[t.across], side * side / width_);
    pitch_ = width_ + kBankBytes / narrowest;  // So that a column lies in as many banks as a row.
  }

  // Within a Resident, shared memory is spoken for.
  bool fit() const { return !c_.resident_thread && height_ * pitch_ * bytes_ <= kMaxTileBytes; }

  void write(const Visit& visit) {
    kernel::Builder& b = c_.b;
    std::vector<kernel::ArrayRef> tiles;
    for (ir::Value x : t_.turned) tiles.push_back(b.shared("tile", x.element(), height_ * pitch_));
    Dims counts = t_.sizes;
    counts[t_.across] = ceil_div(counts[t_.across], height_);
    counts[last_] = ceil_div(counts[last_], width_);
    threads_ = power_of_two(int64_t{height_} * width_, c_.group_threads);
    for_groups(c_, ir::product(counts), threads_, [&](const Index& tile, const Index& thread) {
      Indices at = ir::delinearize(tile, counts);
      sweep(at, thread, t_.across, last_, [&](const Index& offset, const Index& slot) {
        for (size_t i = 0; i < tiles.size(); ++i) {
          b.store(tiles[i], slot, c_.elements.at(t_.turned[i], offset));
        }
      });
      b.barrier();
      sweep(at, thread, last_, t_.across, [&](const Index& offset, const Index& slot) {
        for (size_t i = 0; i < tiles.size(); ++i) {
          c_.elements.bind(t_.turned[i], b.load(tiles[i], slot));
        }
        visit(c_.elements, offset);
      });
    });
  }

 private:
  int side(size_t axis) const { return axis == last_ ? width_ : height_; }
  int step(size_t axis) const { return axis == last_ ? 1 : pitch_; }

  // Covers a tile, with neighbouring threads and the lanes of their vectors along `inner`.
  void sweep(const Indices& tile, const Index& thread, size_t inner, size_t outer,
             const std::function<void(const Index& offset, const Index& slot)>& body) const {
    kernel::Builder& b = c_.b;
    int lanes = c_.lanes_along({t_.sizes[inner]}), in_line = side(inner) / lanes;
    int vectors = in_line * side(outer);
    b.loop(ceil_div(vectors, threads_), [&](const Index& turn) {
      if_below(b, turn * threads_ + thread, vectors, [&](const Index& vector) {
        Index line = vector / in_line, place = vector % in_line;
        if_below(b, tile[outer] * side(outer) + line, t_.sizes[outer], [&](const Index& i) {
          if_below(b, tile[inner] * in_line + place, t_.sizes[inner] / lanes, [&](const Index& j) {
            Indices at = tile;
            at[outer] = i;
            at[inner] = j * lanes + b.lanes(lanes);
            body(ir::linearize(at, t_.sizes),
                 line * step(outer) + (place * lanes + b.lanes(lanes)) * step(inner));
          });
        });
      });
    });
  }

  Context& c_;
  const Transposition& t_;
  size_t last_;
  int64_t bytes_ = 0;  // Of one element of all that is transposed.
  int height_, width_, pitch_, threads_ = 1;
};

// Calls `visit` with vectors of offsets that cover `values`.
void for_all(Context& c, const ir::Values& values, const Visit& visit) {
  std::vector<Probe::Axis> axes = nest_axes(c.fusion, values[0].dims(), visit);
  if (auto transposition = find_transposition(c.fusion, values, axes)) {
    if (Tiles tiles(c, *transposition); tiles.fit()) return tiles.write(visit);
  }
  // One long run is worth a second copy of the code, for the elements after the last whole vector.
  int64_t size = values[0].type().size();
  bool is_long_run = axes.size() == 1 && size >= c.group_threads * c.max_lanes;
  int lanes = is_long_run ? c.max_lanes : c.lanes_along(axes.back());
  int64_t vectors = size / lanes, rest = size % lanes;
  for_threads(c, vectors + rest, [&](const Index& thread) {
    if_below(c.b, thread, vectors,
             [&](const Index& vector) { visit(c.elements, vector * lanes + c.b.lanes(lanes)); });
    c.b.when(c.b.less(vectors - 1, thread), [&] {
      visit(c.elements,
            c.b.index_of(c.b.value_of(thread + vectors * (lanes - 1)), size - rest, size - 1));
    });
  });
}

Visit store_results_of(int64_t size) {
  return [size](Elements& elements, const Index& offset) { elements.store_results(offset, size); };
}

}  // namespace

void loop(Context& c) {
  const ir::Values& results = c.fusion.body->results;
  for_all(c, results, store_results_of(results[0].type().size()));
}

// The results of each size have a range of the workgroups.
void bundle(Context& c) {
  struct Part {
    int lanes;
    int64_t first_group, end_group;
  };
  std::map<int64_t, Part> parts;  // By size.
  int64_t groups = 0;
  for (ir::Value result : c.fusion.body->results) {
    int64_t size = result.type().size();
    if (parts.contains(size)) continue;
    int lanes = c.lanes_along(nest_axes(c.fusion, result.dims(), store_results_of(size)).back());
    parts[size] = {lanes, groups, groups + ceil_div(size / lanes, c.group_threads)};
    groups = parts[size].end_group;
  }
  kernel::Builder& b = c.b;
  for_groups(c, groups, c.group_threads, [&](const Index& group, const Index& thread) {
    for (const auto& [size, part] : parts) {
      b.when(b.both(b.less(part.first_group - 1, group), b.less(group, part.end_group)), [&] {
        Index own = b.index_of(b.value_of(group - part.first_group), 0,
                               part.end_group - part.first_group - 1);
        if_below(b, own * c.group_threads + thread, size / part.lanes, [&](const Index& vector) {
          c.elements.store_results(vector * part.lanes + b.lanes(part.lanes), size);
        });
      });
    }
  });
}

void update(Context& c) {
  ir::Value patch = anchor_of(c.fusion).operands[1];
  for_all(c, {patch}, [&](Elements& elements, const Index& offset) {
    elements.store_patches(offset, patch.type().size());
  });
}

}  // namespace kermes::schedule::gpu
