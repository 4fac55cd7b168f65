// Fourier: a signal for each lane. Columns are side by side already, and rows are transposed.

#include "schedule/butterflies.h"
#include "schedule/host/schedules.h"
#include "support/arithmetic.h"

namespace kermes::schedule::host {
namespace {

class Fourier {
 public:
  explicit Fourier(Context& c)
      : c_(c),
        b_(c.b),
        dims_(anchor_of(c.fusion).type().dims),
        pitch_(round_up(dims_[1], c.lanes)),
        tile_(c.b, c.elements, anchor_of(c.fusion), c.lanes, pitch_) {}

  void columns() {
    int64_t length = dims_[1], inner = dims_[2], strips = ceil_div(inner, c_.lanes);
    parallel_for(b_, dims_[0] * strips, groups(), [&](const Index& item) {
      Part strip{item % strips, c_.lanes, inner};
      auto for_points = [&](const auto& body) {
        for_vectors(b_, strip, c_.lanes, [&](const Index& column) {
          b_.loop(length, [&](const Index& i) {
            body((item / strips * length + i) * inner + column,
                 i * c_.lanes + column - strip.begin());
          });
        });
      };
      clear_if_short(strip, tile_.current);
      for_points(
          [&](const Index& offset, const Index& slot) { tile_.read(offset, tile_.current, slot); });
      transform();
      for_points([&](const Index& offset, const Index& slot) {
        tile_.deliver(tile_.current, slot, offset);
      });
    });
  }

  void rows() {
    int64_t length = dims_[1];
    parallel_for(b_, ceil_div(dims_[0], c_.lanes), groups(), [&](const Index& item) {
      Part band{item, c_.lanes, dims_[0]};
      auto for_points = [&](const auto& body) {
        for_each(b_, band, [&](const Index& row) {
          for_vectors(b_, Part::whole(length), c_.lanes, [&](const Index& i) {
            body(row * length + i, (row - band.begin()) * pitch_ + i);
          });
        });
      };
      clear_if_short(band, tile_.spare);
      for_points(
          [&](const Index& offset, const Index& slot) { tile_.read(offset, tile_.spare, slot); });
      turn(true);
      transform();
      turn(false);
      for_points([&](const Index& offset, const Index& slot) {
        tile_.deliver(tile_.spare, slot, offset);
      });
    });
  }

 private:
  int64_t groups() const {
    constexpr int kCostOfPoint = 32;
    return useful_groups(c_.cpu, ir::product(dims_) / c_.lanes * kCostOfPoint);
  }

  // What the idle lanes compute is never used, but leftover bits might be denormal, and slow.
  void clear_if_short(const Part& signals, const Butterflies::Buffer& buffer) {
    b_.when(b_.less(signals.total / c_.lanes - 1, signals.number), [&] {
      for_vectors(b_, Part::whole(pitch_ * c_.lanes), c_.lanes, [&](const Index& slot) {
        for (const auto& part : buffer)
          b_.store(part, slot, b_.constant(b_.array(part).element, 0));
      });
    });
  }

  // Between rows in the spare buffer and lanes in the current one.
  void turn(bool to_lanes) {
    b_.loop(pitch_ / c_.lanes, [&](const Index& square) {
      Index first = square * c_.lanes, lane = b_.lanes(c_.lanes);
      for (int part : {0, 1}) {
        kernel::ArrayRef rows = tile_.spare[part], lanes = tile_.current[part];
        auto in_rows = [&](int i) { return first + i * pitch_ + lane; };
        auto in_lanes = [&](int i) { return (first + i) * c_.lanes + lane; };
        kernel::Values vectors;
        for (int i = 0; i < c_.lanes; ++i) {
          vectors.push_back(to_lanes ? b_.load(rows, in_rows(i)) : b_.load(lanes, in_lanes(i)));
        }
        transpose(b_, vectors);
        for (int i = 0; i < c_.lanes; ++i) {
          to_lanes ? b_.store(lanes, in_lanes(i), vectors[i])
                   : b_.store(rows, in_rows(i), vectors[i]);
        }
      }
    });
  }

  void transform() {
    tile_.transform([&](int64_t count, const auto& body) {
      b_.loop(count, [&](const Index& item) { body(item, b_.lanes(c_.lanes)); });
    });
  }

  Context& c_;
  kernel::Builder& b_;
  Dims dims_;
  int64_t pitch_;
  Butterflies tile_;
};

}  // namespace

void fourier(Context& c) {
  Fourier writer(c);
  anchor_of(c.fusion).type().dims[2] == 1 ? writer.rows() : writer.columns();
}

}  // namespace kermes::schedule::host
