#include "pjrt/executable.h"

#include "compiler/explanation.h"
#include "pjrt/api.h"
#include "pjrt/compile_options.h"
#include "pjrt/compiler_flags.h"
#include "pjrt/hlo_stub.h"
#include "pjrt/topology.h"
#include "pjrt/types.h"
#include "runtime/executor/loader.h"

struct PJRT_SerializedCompileOptions {
  std::string bytes;
};

struct PJRT_SerializedExecutable {
  std::string bytes;
};

PJRT_Executable::PJRT_Executable(std::shared_ptr<const kermes::runtime::Executable> compiled,
                                 std::shared_ptr<const kermes::pjrt::Recipe> source,
                                 const kermes::pjrt::Placements& placements,
                                 const kermes::import::DeviceConfig& device_config)
    : program(std::move(compiled)),
      recipe(std::move(source)),
      replicas(device_config.replicas),
      partitions(device_config.partitions),
      fingerprint(kermes::pjrt::fingerprint(*recipe)),
      parameters(program->parameter_types(), placements.parameters),
      results(program->result_types(), placements.results),
      device_config(device_config) {
  using namespace kermes::pjrt;
  for (const kermes::ir::Type& type : program->result_types()) {
    result_elements.push_back(to_pjrt(type.element));
    result_dims.insert(result_dims.end(), type.dims.begin(), type.dims.end());
    result_ranks.push_back(type.rank());
  }
}

namespace kermes::pjrt {
namespace {

// Called once for the size, and again with room for the code.
void report_program(const PJRT_Executable& executable, PJRT_Program& program) {
  std::string code = hlo_stub(*executable.program, executable.replicas, executable.partitions);
  lend(kHloStubFormat, program.format, program.format_size);
  if (program.code && program.code_size < code.size()) {
    misuse("the program needs ", code.size(), " bytes, and the destination has ",
           program.code_size);
  }
  if (program.code) code.copy(program.code, code.size());
  program.code_size = code.size();
}

void report_memory_stats(PJRT_Executable_GetCompiledMemoryStats_Args& args) {
  const runtime::Executable& program = *args.executable->program;
  auto [arguments, results, aliased, temporaries] = program.footprint();
  args.argument_size_in_bytes = arguments;
  args.output_size_in_bytes = results;
  args.alias_size_in_bytes = aliased;
  args.temp_size_in_bytes = temporaries;
  args.generated_code_size_in_bytes = args.host_generated_code_size_in_bytes = 0;
  args.host_argument_size_in_bytes = args.host_output_size_in_bytes = 0;
  args.host_alias_size_in_bytes = 0;
  args.host_temp_size_in_bytes = program.offloaded_bytes();
  using Args = PJRT_Executable_GetCompiledMemoryStats_Args;
  for (auto field : {&Args::peak_memory_in_bytes, &Args::total_size_in_bytes,
                     &Args::total_allocation_bytes, &Args::peak_unpadded_heap_bytes}) {
    if (has(args, field)) args.*field = program.footprint().peak();
  }
  if (has(args, &Args::indefinite_allocations))
    args.indefinite_allocations = arguments + results - aliased;
}

// An executable keeps no fusions, so the program is planned again.
std::vector<PJRT_NamedValue> analyse_costs(const PJRT_Executable& executable) {
  compiler::Target target = executable.program->target();
  compiler::Request request{executable.device_config, executable.recipe->deterministic};
  request.needs_code = false;
  plan::Plan plan = compiler::compile(target, {}, executable.recipe->program, request).plan;
  compiler::Explanation found = compiler::explain(plan, target.gpu());
  std::vector<PJRT_NamedValue> costs;
  auto add = [&](std::string_view name, PJRT_NamedValue_Type type) -> PJRT_NamedValue& {
    return costs.emplace_back(PJRT_NamedValue{.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                              .name = name.data(),
                                              .name_size = name.size(),
                                              .type = type,
                                              .value_size = 1});
  };
  auto add_count = [&](std::string_view name, double count) {
    add(name, PJRT_NamedValue_kInt64).int64_value = static_cast<int64_t>(std::min(count, 0x1p62));
  };
  add_count("flops", found.flops);
  add_count("bytes accessed", found.bytes);  // XLA's name.
  add_count("launches", found.launches);
  add_count("peak_memory_bytes", executable.program->footprint().peak());
  if (found.seconds) add("estimated_seconds", PJRT_NamedValue_kFloat).float_value = *found.seconds;
  return costs;
}

void serialize(PJRT_Executable_Serialize_Args& args) {
  auto* serialized = new PJRT_SerializedExecutable{
      serialize(*args.executable->recipe, args.executable->program->code())};
  lend(serialized->bytes, args.serialized_bytes, args.serialized_bytes_size);
  args.serialized_executable = serialized;
  args.serialized_executable_deleter = [](auto* serialized) { delete serialized; };
}

void compile_without_device(PJRT_Compile_Args& args) {
  auto recipe = std::make_shared<Recipe>(
      read_recipe(args.program, args.compile_options, args.compile_options_size));
  recipe->deterministic |= args.topology->options().deterministic;
  CompileOptions options =
      read_compile_options(recipe->options, std::ssize(args.topology->descriptions()));
  const compiler::Target& target = args.topology->target(options.device_ids[0]);
  auto program = std::make_shared<const runtime::Executable>(
      nullptr,
      runtime::LoadedProgram{compiler::compile(target, args.topology->options(), recipe->program,
                                               {options.device_config, recipe->deterministic})});
  args.executable =
      new PJRT_Executable(program, recipe, Placements(*program, *recipe), options.device_config);
}

}  // namespace

Recipe read_recipe(const PJRT_Program* program, const char* options, size_t options_size) {
  if (!program) throw_null("program");
  std::string_view format = text(program->format, program->format_size, "program->format");
  if (format != "mlir" && format != "hlo" && format != "hlo_with_config") {
    unimplemented("Kermes reads the formats mlir, hlo and hlo_with_config, not '", format, "'");
  }
  std::string_view code = text(program->code, program->code_size, "program->code");
  std::string_view proto = text(options, options_size, "compile_options");
  check_compiler_flags(proto);
  return {std::string(code), std::string(proto), asks_for_determinism(proto)};
}

void define_executable_calls(PJRT_Api& api) {
  define(api.PJRT_Compile, [](auto& args) { compile_without_device(args); });
  define(api.PJRT_Executable_Destroy, [](auto& args) { delete args.executable; });
  define(api.PJRT_Executable_Name, [](auto& args) {
    lend(args.executable->program->name(), args.executable_name, args.executable_name_size);
  });
  define(api.PJRT_Executable_Fingerprint, [](auto& args) {
    lend(args.executable->fingerprint, args.executable_fingerprint,
         args.executable_fingerprint_size);
  });
  define(api.PJRT_Executable_Serialize, [](auto& args) { serialize(args); });
  define(api.PJRT_Executable_NumReplicas,
         [](auto& args) { args.num_replicas = args.executable->replicas; });
  define(api.PJRT_Executable_NumPartitions,
         [](auto& args) { args.num_partitions = args.executable->partitions; });
  define(api.PJRT_Executable_NumOutputs,
         [](auto& args) { args.num_outputs = args.executable->result_elements.size(); });
  define(api.PJRT_Executable_OutputElementTypes, [](auto& args) {
    lend(args.executable->result_elements, args.output_types, args.num_output_types);
  });
  define(api.PJRT_Executable_OutputDimensions, [](auto& args) {
    args.dims = args.executable->result_dims.data();
    lend(args.executable->result_ranks, args.dim_sizes, args.num_outputs);
  });
  define(api.PJRT_Executable_OutputMemoryKinds, [](auto& args) {
    args.memory_kind_sizes = args.executable->results.memory_kind_sizes.data();
    lend(args.executable->results.memory_kinds, args.memory_kinds, args.num_outputs);
  });
  define(api.PJRT_Executable_ParameterMemoryKinds, [](auto& args) {
    args.memory_kind_sizes = args.executable->parameters.memory_kind_sizes.data();
    lend(args.executable->parameters.memory_kinds, args.memory_kinds, args.num_parameters);
  });
  define(api.PJRT_Executable_GetCompileOptions, [](auto& args) {
    auto* options = new PJRT_SerializedCompileOptions{args.executable->recipe->options};
    lend(options->bytes, args.serialized_bytes, args.serialized_bytes_size);
    args.serialized_compile_options = options;
    args.serialized_compile_options_deleter = [](auto* options) { delete options; };
  });
  // Executables share their kernels, so none owns any code. jaxlib aborts on an error here.
  define(api.PJRT_Executable_SizeOfGeneratedCodeInBytes,
         [](auto& args) { args.size_in_bytes = 0; });
  define(api.PJRT_Executable_OptimizedProgram,
         [](auto& args) { report_program(*args.executable, required(args.program, "program")); });
  define(api.PJRT_Executable_GetCostAnalysis, [](auto& args) {
    PJRT_Executable& executable = *args.executable;
    std::call_once(executable.has_costs, [&] { executable.costs = analyse_costs(executable); });
    lend(executable.costs, args.properties, args.num_properties);
  });
  define(api.PJRT_Executable_GetCompiledMemoryStats, [](auto& args) { report_memory_stats(args); });
}

}  // namespace kermes::pjrt
