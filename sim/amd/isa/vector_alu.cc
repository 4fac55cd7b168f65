#include "isa/vector_alu.h"

#include <algorithm>

#include "isa/float_math.h"

namespace kermes::sim::isa {
namespace {

using Rows = std::array<Row, 2>;  // for a value of up to 64 bits

U32 extract(U32 word, Field field) {
  const U32 raised = word << (32 - field.shift - field.width);
  const U32 spare = 32 - field.width;
  return field.sign_extend ? static_cast<I32>(raised) >> spare : raised >> spare;
}

template <typename F>
[[gnu::always_inline]] inline void transform(const U32* in, U32* out, U32 lanes, F function) {
  for_all_lanes(lanes, [=](size_t lane) { out[lane] = function(in[lane]); });
}

KERMES_LANE_LOOPS void flush_row(const U32* in, U32* out, U32 lanes) {
  transform(in, out, lanes, [](U32 word) { return to_bits(flush(from_bits<float>(word))); });
}

KERMES_LANE_LOOPS void modify(const VectorSource& source, const U32* in, U32* out, U32 lanes) {
  transform(in, out, lanes,
            [field = source.field, keep = ~source.clear, flip = source.flip](U32 word) {
              return (extract(word, field) & keep) ^ flip;
            });
  if (source.from_half) {
    transform(out, out, lanes, [](U32 word) { return to_bits(+from_bits<Half>(word)); });
  }
}

// Points `port` at the source's values, which go through `buffer` unless a VGPR holds them as is.
[[gnu::always_inline]] inline void locate(const Wave& wave, const VectorSource& source,
                                          const U32* (&port)[2], Rows& buffer) {
  if (source.is_vgpr) {
    port[0] = wave.vgpr[source.index].data();
    port[1] = wave.vgpr[source.index + source.wide].data();
    return;
  }
  const U64 value = source.scalar.read(wave);
  for (int word = 0; word <= source.wide; ++word) {
    U32* out = buffer[word].data();
    for_all_lanes(wave.lanes, [=](size_t lane) { out[lane] = value >> 32 * word; });
    port[word] = out;
  }
}

template <typename T>
T scale_and_clamp(T value, const VectorResult& result) {
  const auto scaled = value * result.factor;
  return !result.clamp ? scaled : scaled > 1 ? 1 : scaled > 0 ? scaled : 0;
}

void apply_output_modifiers(const VectorResult& result, Rows& value, U32 lanes) {
  for (U32 lane = 0; lane < lanes; ++lane) {
    U32& low = value[0][lane];
    if (result.format == Format::F16) {
      low = to_bits(scale_and_clamp(from_bits<Half>(low), result));
    } else if (result.format == Format::F32) {
      low = to_bits(scale_and_clamp(from_bits<float>(low), result));
    } else {
      const U64 bits =
          to_bits(scale_and_clamp(from_bits<double>(low | U64{value[1][lane]} << 32), result));
      low = bits;
      value[1][lane] = bits >> 32;
    }
  }
}

// Puts `in` into the result's field of `out`, in the active lanes.
KERMES_LANE_LOOPS void merge(const VectorResult& result, const U32* in, U32* out, U64 active,
                             U32 lanes) {
  const Field low{0, result.field.width, result.field.sign_extend};
  const U32 shift = result.field.shift;
  const U32 keep = result.preserve ? ~(~0U >> (32 - low.width) << shift) : 0;
  for (U32 first = 0; first < lanes; first += 32, in += 32, out += 32, active >>= 32) {
#pragma GCC ivdep
    for (U32 lane = 0; lane < 32; ++lane) {
      const U32 written = -(static_cast<U32>(active) >> lane & 1);
      out[lane] = (out[lane] & (keep | ~written)) | (extract(in[lane], low) << shift & written);
    }
  }
}

[[gnu::always_inline]] inline U64 apply(const Wave& wave, const Step& step, Ports& ports,
                                        Row* out) {
  ports.out[0] = out[0].data();
  ports.out[1] = (out + 1)->data();
  ports.mask = step.mask.read(wave);
  ports.variant = step.variant;
  return step.loop(ports, wave.lanes);
}

// Runs the operation on every lane, into `out`. Returns the flags. DPP may narrow `active`.
KERMES_LANE_LOOPS U64 compute(const Wave& wave, const Step& step, Row* out, const LaneMap* dpp,
                              U64& active) {
  std::array<Rows, 3> buffers;
  Ports ports;
  for (U32 i = 0; i < step.source_count; ++i) {
    const VectorSource& source = step.sources[i];
    auto& port = ports.in[i];
    locate(wave, source, port, buffers[i]);
    for (int word = 0; dpp != nullptr && i == 0 && word <= source.wide; ++word) {
      buffers[0][word] = {};
      active = dpp->gather(wave.vgpr[source.index + word], wave.exec(), buffers[0][word]);
      port[word] = buffers[0][word].data();
    }
    U32* const top = buffers[i][source.wide].data();
    if (!source.plain) {
      modify(source, port[source.wide], top, wave.lanes);
      port[source.wide] = top;
    }
    if (source.is_f32 && wave.flushes_f32()) {
      flush_row(port[0], top, wave.lanes);
      port[0] = top;
    }
  }
  return apply(wave, step, ports, out);
}

void finish(const Wave& wave, const VectorResult& result, Rows& value) {
  if (result.clamp || result.factor != 1) apply_output_modifiers(result, value, wave.lanes);
  if (result.format == Format::F32 && wave.flushes_f32()) {
    flush_row(value[0].data(), value[0].data(), wave.lanes);
  }
}

void write_result(Wave& wave, const VectorResult& result, Rows& value, U64 active) {
  if (result.format == Format::None) return;
  finish(wave, result, value);
  for (int word = 0; word <= is_64_bit(result.format); ++word) {
    merge(result, value[word].data(), wave.vgpr[result.index + word].data(), active, wave.lanes);
  }
}

// Whether the operation may write straight into its register.
bool writes_in_place(const Wave& wave, const VectorResult& result, U64 active) {
  return result.plain && active == wave.all_lanes() &&
         !(result.format == Format::F32 && wave.flushes_f32());
}

void run_modified(Wave& wave, const Step& step, const LaneMap* dpp = nullptr) {
  U64 active = wave.exec();
  U64 flags = 0;
  if (dpp == nullptr && writes_in_place(wave, step.result, active)) {
    flags = compute(wave, step, &wave.vgpr[step.result.index], nullptr, active);
  } else if (active != 0) {
    Rows value;
    flags = compute(wave, step, value.data(), dpp, active);
    write_result(wave, step.result, value, active);
  }
  wave.set_mask(step.flag_index, flags & active);
  if (step.sets_exec) wave.set_mask(kExec, flags & active);
}

// Most steps have no modifier and all lanes active, and take this short way.
KERMES_LANE_LOOPS void run(Wave& wave, const Step& step) {
  if (!step.plain || wave.exec() != wave.all_lanes() || wave.flushes_f32()) {
    return run_modified(wave, step);
  }
  std::array<Rows, 3> buffers;
  Ports ports;
#pragma GCC unroll 3
  for (U32 i = 0; i < 3; ++i) {
    if (i < step.source_count) locate(wave, step.sources[i], ports.in[i], buffers[i]);
  }
  const U64 flags = apply(wave, step, ports, &wave.vgpr[step.result.index]);
  wave.set_mask(step.flag_index, flags);
}

Step with_plainness(Step step) {
  step.plain = step.result.plain && !step.sets_exec &&
               std::ranges::all_of(step.sources, &VectorSource::plain);
  return step;
}

// Out of range, a read gives v0 and a write is lost.
void run_indexed(Wave& wave, Step step, U32 operands, U64 distance) {
  for (U32 i = 0; i < step.source_count; ++i) {
    uint16_t& index = step.sources[i].index;
    if (operands >> i & 1) index = index + distance < kFirstAgpr ? index + distance : 0;
  }
  if (operands & kIndexedResult) {
    if (step.result.index + distance >= kFirstAgpr) return;
    step.result.index += distance;
  }
  run(wave, step);
}

bool reads(const Step& step, uint32_t index) {
  return std::ranges::any_of(step.sources, [=](const VectorSource& source) {
    return source.is_vgpr && source.index == index;
  });
}

}  // namespace

InstructionPtr make_vector_alu(const Step& step, U32 indexed_operands) {
  if (indexed_operands != 0) {
    return make_instruction(
        [=](Wave& wave) { run_indexed(wave, step, indexed_operands, wave.sgpr[kM0]); });
  }
  return make_instruction([step = with_plainness(step)](Wave& wave) {
    if (wave.indexed_operands == 0) return run(wave, step);
    run_indexed(wave, step, wave.indexed_operands, wave.sgpr[kM0] & 0xff);
  });
}

InstructionPtr make_vector_alu(const Step& step, const LaneMap& dpp) {
  return make_instruction([=](Wave& wave) { run_modified(wave, step, &dpp); });
}

InstructionPtr make_scalar_float(const Step& step) {
  return make_instruction([=](Wave& wave) {
    Rows value;
    U64 active = 1;
    const U64 flags = compute(wave, step, value.data(), nullptr, active);
    if (step.result.format == Format::None) {
      wave.sgpr[kScc] = flags & 1;
    } else {
      finish(wave, step.result, value);
      wave.sgpr[step.result.index] = value[0][0];
    }
  });
}

InstructionPtr make_vector_alu(const Step& first, const Step& second) {
  if (!reads(second, first.result.index)) {
    return make_instruction(
        [first = with_plainness(first), second = with_plainness(second)](Wave& wave) {
          run(wave, first);
          run(wave, second);
        });
  }
  return make_instruction([=](Wave& wave) {
    Rows held;
    U64 active = wave.exec();
    compute(wave, first, held.data(), nullptr, active);
    run(wave, second);
    write_result(wave, first.result, held, active);
  });
}

}  // namespace kermes::sim::isa
