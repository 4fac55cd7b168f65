#include "tensorflow/internals.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>

#include "tensorflow/c_api.h"

namespace kermes::tensorflow::internals {
namespace {

// TensorFlow's wheels use libstdc++ as Kermes does, so its types pass as they are. Others are
// `void`, or stand-ins that are passed in the same way.

// Room for an object whose size does not matter here, because its owner is TensorFlow.
struct alignas(16) Storage {
  std::byte bytes[4096];
};

// absl::Status and absl::StatusOr<T*>. Having a destructor, they are returned through memory.
struct Result {
  ~Result() {}
  void* get() const {
    check(reinterpret_cast<const TSL_Status*>(&status));
    return value;
  }
  uintptr_t status;
  void* value;
};

// An empty KernelList, which holds nothing that needs freeing.
struct KernelList : Storage {
  ~KernelList() {}
};

// KernelRegistry, as it is from 2.22 on. Of an entry, only its start matters: the KernelDef.
struct KernelTable {
  void* mutex;
  std::unordered_multimap<std::string, void*> entries;
};

struct XlaOp {
  int64_t handle;
  void* builder;
};

struct Eigenpairs {
  XlaOp vectors, values;
};

// An XlaOpKernelContext, which holds nothing that needs freeing.
struct Lowering : Storage {
  explicit Lowering(TF_OpKernelContext* context);
};

// A std::unique_ptr that is passed by value.
using Owner = std::unique_ptr<void, decltype([](void*) {})>;

const Release& find_release() {
  const char* (*get_version)() = Symbol("TF_Version");
  std::string_view version = get_version();
  std::vector<std::string_view> known;
  for (const Release& release : kReleases) {
    if (version.starts_with(cat(release.version, '.'))) return release;
    known.push_back(release.version);
  }
  fail(ErrorCode::FailedPrecondition, "this is TensorFlow ", version, ", and Kermes knows ",
       join(known));
}

#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define STRING_VIEW "St17basic_string_viewIcSt11char_traitsIcEE"

std::string abseil(const Release& release) {
  return cat("N4absl", release.abseil.size(), release.abseil);
}

// Adds a key that is new to an absl::flat_hash_set<std::string>, and gives the place to make it in.
using Claim = std::function<std::string*(void* set, const std::string& key)>;

// The flags' own setters are inline, but this much of them is in the library.
Claim find_claim(const Release& release) {
  std::string set = "_Z" + abseil(release) +
                    "18container_internal12raw_hash_setINS1_17FlatHashSetPolicyI" STRING "EE";
  std::string full_set = set + "NS1_10StringHashENS1_8StringEqESaIS9_EE";
  if (release.version == "2.19") {
    std::pair<size_t, bool> (*find)(void*, const std::string&) =
        Symbol(full_set + "22find_or_prepare_insertIS9_EESt4pairImbERKT_");
    return [find](void* table, const std::string& key) {
      size_t index = find(table, key).first;
      return static_cast<std::string**>(table)[1] + index;  // Its second word points to the slots.
    };
  }
  struct Found {
    void* control;
    std::string* slot;
    bool is_new;
  };
  Found (*find)(void*, const std::string&) =
      Symbol(release.version == "2.20"
                 ? full_set + "30find_or_prepare_insert_non_sooIS9_EESt4pairINSE_8iteratorEbERKT_"
             : release.version == "2.21"
                 ? full_set + "22find_or_prepare_insertIS9_EESt4pairINSE_8iteratorEbERKT_"
                 : set + "JEE22find_or_prepare_insertIS9_EESt4pairINSB_8iteratorEbERKT_");
  return [find](void* table, const std::string& key) { return find(table, key).slot; };
}

using SetLowered = std::function<void(Lowering*, int output, XlaOp)>;

SetLowered find_set_lowered(const Release& release) {
  std::string name = "_ZN10tensorflow18XlaOpKernelContext9SetOutputEi";
  if (release.version < "2.21") {
    void (*by_reference)(Lowering*, int, const XlaOp&) = Symbol(name + "RKN3xla5XlaOpE");
    return by_reference;
  }
  void (*by_value)(Lowering*, int, XlaOp) = Symbol(name + "N3xla5XlaOpE");
  return by_value;
}

struct Symbols {
  const Release& release = find_release();

  Result (*register_plugin)(void* library) =
      Symbol("_ZN10tensorflow29RegisterPluggableDevicePluginEPv");
  void (*construct_client)(void* self, const PJRT_Api*, PJRT_Client*, Owner key_values) = Symbol(
      "_ZN3xla14PjRtCApiClientC1EPK8PJRT_ApiP11PJRT_ClientSt10unique_ptrIN4pjrt25PJRT_"
      "KeyValueCallbackDataESt14default_deleteIS8_EE");
  Result (*set_client)(const std::string& device_type, Owner client) = Symbol(
      "_ZN10tensorflow38SetPjRtClientInTFGlobalResourceManagerERKN3tsl10DeviceTypeESt10unique_"
      "ptrIN3xla10PjRtClientESt14default_deleteIS6_EE");
  XlaFlags* (*xla_flags)() = Symbol("_ZN10tensorflow20GetXlaOpsCommonFlagsEv");
  bool (*requires_determinism)() = Symbol("_ZN3tsl21OpDeterminismRequiredEv");
  Claim claim_slot = find_claim(release);

  void (*register_compilation_device)(const std::string&, const CompilationDevice&) = Symbol(
      "_ZN10tensorflow13XlaOpRegistry25RegisterCompilationDeviceERK" STRING
      "RKNS0_18DeviceRegistrationE");
  bool (*has_backend)(const std::string&) =
      Symbol("_ZN10tensorflow13XlaOpRegistry19IsBackendRegisteredERK" STRING);
  void (*register_backend)(const std::string&, std::span<const DataType>, bool (*)(void*)) =
      Symbol("_ZN10tensorflow13XlaOpRegistry15RegisterBackendERK" STRING + abseil(release) +
             "4SpanIKNS_8DataTypeEEEPFbPNS_9KernelDefEE");
  bool (*allow_constant_strings)(void* definition) =
      Symbol("_ZN10tensorflow11CpuOpFilterEPNS_9KernelDefE");
  void* (*register_on_demand_kernels)(const char* device_type, const char* compiler) =
      Symbol("_ZN10tensorflow24RegisterXlaDeviceKernelsEPKcS1_");

  KernelList (*filter_kernels)(const std::function<bool(char& definition)>&) =
      Symbol("_ZN10tensorflow28GetFilteredRegisteredKernelsERKSt8functionIFbRKNS_9KernelDefEEE");
  KernelTable* (*kernel_table)() = Symbol("_ZN10tensorflow20GlobalKernelRegistryEv");
  // Leaves a pointer to a new KernelDef in `builder`.
  void (*start_definition)(void** builder,
                           const char* op) = Symbol("_ZN10tensorflow16KernelDefBuilderC1EPKc");
  void (*register_kernel)(void* self, void* definition, std::string_view name, Owner factory) =
      Symbol(
          "_ZN10tensorflow14kernel_factory17OpKernelRegistrar12InitInternalEPKNS_"
          "9KernelDefE" STRING_VIEW
          "St10unique_ptrINS0_15OpKernelFactoryESt14default_deleteISA_EE");
  std::string (*serialize)(void* message) =
      Symbol("_ZNK6google8protobuf11MessageLite17SerializeAsStringB5cxx11Ev");
  bool (*parse)(void* message, const void* bytes,
                int size) = Symbol("_ZN6google8protobuf11MessageLite14ParseFromArrayEPKvi");

  void (*construct_tensor)(void* self) = Symbol("_ZN10tensorflow6TensorC1Ev");
  void (*destroy_tensor)(void* self) = Symbol("_ZN10tensorflow6TensorD1Ev");
  bool (*is_unshared)(void* tensor) = Symbol("_ZNK10tensorflow6Tensor13RefCountIsOneEv");
  Result (*get_buffer)(void* tensor) =
      Symbol("_ZN10tensorflow24GetPjRtCBufferFromTensorEPKNS_6TensorE");
  Result (*set_buffer)(PJRT_Buffer*, void* client, void* tensor) = Symbol(
      "_ZN10tensorflow22SetPjRtCBufferToTensorEP11PJRT_BufferPN3xla14PjRtCApiClientEPNS_6TensorE");

  Result (*look_up_variable)(TF_OpKernelContext*, const void* handle, char** variable) =
      Symbol("_ZN10tensorflow14LookupResourceINS_3VarELb0EEE" + abseil(release) +
             "6StatusEPNS_15OpKernelContextERKNS_14ResourceHandleEPPT_");
  // A VariableInfo takes over a reference to the variable, and unlocks it in the end.
  void (*hold_variable)(void* self, int index, std::string_view name, char* variable,
                        const Storage& optional_stack_trace) =
      Symbol("_ZN10tensorflow12VariableInfoC1Ei" STRING_VIEW
             "PNS_3VarERKSt8optionalINS_17ManagedStackTraceEE");
  void (*release_variable)(void* self) = Symbol("_ZN10tensorflow12VariableInfoD1Ev");
  Result (*lock_variables)(std::span<void*> held) = Symbol("_ZN10tensorflow13LockVariablesE" +
                                                           abseil(release) +
                                                           "4SpanIPNS_12VariableInfoEEE");
  TF_Tensor* (*to_c_tensor)(void* tensor, TSL_Status*) =
      Symbol("_ZN10tensorflow19TF_TensorFromTensorERKNS_6TensorEP" + abseil(release) + "6StatusE");
  Result (*from_c_tensor)(const TF_Tensor*, void* tensor) =
      Symbol("_ZN10tensorflow17TF_TensorToTensorEPK9TF_TensorPNS_6TensorE");

  void (*start_lowering)(Lowering*, TF_OpKernelContext*) =
      Symbol("_ZN10tensorflow18XlaOpKernelContextC1EPNS_15OpKernelContextE");
  void* (*builder)(Lowering*) = Symbol("_ZNK10tensorflow18XlaOpKernelContext7builderEv");
  Result (*constant_input)(Lowering*, int, std::vector<int64_t>*, int mode) = Symbol(
      "_ZN10tensorflow18XlaOpKernelContext32ConstantInputReshapedToIntVectorEiPSt6vectorIlSaIlEEN3x"
      "la18ValueInferenceModeE");
  XlaOp (*zero)(void* builder, DataType) =
      Symbol("_ZN10tensorflow10XlaHelpers4ZeroEPN3xla10XlaBuilderENS_8DataTypeE");
  XlaOp (*broadcast)(XlaOp, std::span<const int64_t>) = Symbol("_ZN3xla9BroadcastENS_5XlaOpE" +
                                                               abseil(release) + "4SpanIKlEE");
  Result (*shape_of)(void* builder, XlaOp) = Symbol("_ZNK3xla10XlaBuilder11GetShapePtrENS_5XlaOpE");
  XlaOp (*custom_call)(void* builder, const std::string& target, std::span<const XlaOp>,
                       void* shape, const std::string& config, bool has_effects,
                       std::span<void*> aliases, void* literal, int schedule, int api_version) =
      Symbol("_ZN3xla10CustomCallEPNS_10XlaBuilderERK" STRING + abseil(release) +
             "4SpanIKNS_5XlaOpEEERKNS_5ShapeES9_bNSC_IKSt4pairINS_10ShapeIndexESJ_IlSK_EEEEPKNS_"
             "7LiteralENS_18CustomCallScheduleENS_20CustomCallApiVersionE");
  XlaOp (*lowered_input)(Lowering*, int) = Symbol("_ZN10tensorflow18XlaOpKernelContext5InputEi");
  SetLowered set_lowered_output = find_set_lowered(release);
  Eigenpairs (*eigh)(XlaOp, bool is_lower, int64_t sweeps, float tolerance,
                     bool sorts) = Symbol("_ZN3xla14SelfAdjointEigENS_5XlaOpEblfb");
  XlaOp (*convert)(XlaOp, DataType) =
      Symbol("_ZN10tensorflow10XlaHelpers18ConvertElementTypeEN3xla5XlaOpENS_8DataTypeE");
};

const Symbols& symbols() {
  static const Symbols found;
  return found;
}

Lowering::Lowering(TF_OpKernelContext* context) : Storage{} {
  symbols().start_lowering(this, context);
}

KernelContext& fields(TF_OpKernelContext* context) {
  return *reinterpret_cast<KernelContext*>(reinterpret_cast<char*>(context) +
                                           symbols().release.status_offset);
}

Storage wrapped_client;  // The xla::PjRtCApiClient, which TensorFlow never deletes.

// In the table of kernels, a KernelDef is followed by its class's name, and that by its factory.
// No header says so, and so the place is found from a name that is short enough to lie in line.
size_t find_factory_offset() {
  constexpr std::string_view kName("NoOp", sizeof "NoOp");
  constexpr size_t kInlineText = 16, kMaxDefinition = 128;
  size_t found = 0;
  symbols().filter_kernels([&](char& definition) {
    if (found || symbols().serialize(&definition).find("NoOp") != 2) return false;
    for (size_t at = 0; !found && at <= kMaxDefinition; at += sizeof(void*)) {
      const char *name = &definition + at, *text = *reinterpret_cast<const char* const*>(name);
      if (text == name + kInlineText && kName.compare(0, kName.size(), text, kName.size()) == 0) {
        found = at + sizeof(std::string);
      }
    }
    return false;
  });
  if (!found) fail(ErrorCode::FailedPrecondition, "its table of kernels has an unknown layout");
  return found;
}

size_t factory_offset() {
  static const size_t offset = find_factory_offset();
  return offset;
}

}  // namespace

void verify() {
  symbols();
  c_api();
  factory_offset();
  if (!std::ranges::all_of(symbols().xla_flags()->is_enabled, std::identity())) {
    fail(ErrorCode::FailedPrecondition, "TF_XLA_FLAGS turns off a tf_xla_use_device_api_for flag");
  }
}

const Release& release() { return symbols().release; }

bool requires_determinism() { return symbols().requires_determinism(); }

void register_device(void* adapter, const char* device_type, const PJRT_Api* api,
                     PJRT_Client* client) {
  XlaFlags& flags = *symbols().xla_flags();
  for (size_t i = 0; i < std::size(flags.is_enabled); ++i) {
    void* set = reinterpret_cast<char*>(&flags.first_set) + i * release().set_bytes;
    std::construct_at(symbols().claim_slot(set, device_type), device_type);
  }
  // Left to itself, TensorFlow would turn auto-clustering on, which breaks graphs that have loops.
  symbols().register_compilation_device(device_type, {.compiler = kCompiler});
  symbols().construct_client(&wrapped_client, api, client, nullptr);
  symbols().set_client(device_type, Owner(&wrapped_client)).get();
  symbols().register_plugin(adapter).get();
}

void register_on_demand_kernels(const char* device_type, std::span<const DataType> types) {
  if (!symbols().has_backend(kCompiler)) {
    symbols().register_backend(kCompiler, types, symbols().allow_constant_strings);
  }
  symbols().register_on_demand_kernels(device_type, kCompiler);
}

std::vector<Registration> registered_kernels() {
  std::vector<Registration> all;
  auto add = [&all, offset = factory_offset()](char& definition) {
    all.push_back({&definition, symbols().serialize(&definition),
                   *reinterpret_cast<KernelFactory**>(&definition + offset)});
    return false;
  };
  if (release().version < "2.22") {
    symbols().filter_kernels(add);
  } else {  // The filter would see a copy of the table, which the next registration replaces.
    for (auto& [key, entry] : symbols().kernel_table()->entries)
      add(reinterpret_cast<char&>(entry));
  }
  return all;
}

// The table is never destroyed, so two entries may own one factory.
void register_kernel(const std::string& definition, KernelFactory* factory) {
  void* message = nullptr;
  symbols().start_definition(&message, "");
  KERMES_CHECK(symbols().parse(message, definition.data(), definition.size()));
  char registrar = 0;
  symbols().register_kernel(&registrar, message, "Kermes", Owner(factory));
}

void redefine_kernel(const Registration& kernel, const std::string& definition) {
  KERMES_CHECK(symbols().parse(kernel.entry, definition.data(), definition.size()));
}

bool has_failed(TF_OpKernelContext* context) {
  return c_api().TF_GetCode(reinterpret_cast<TSL_Status*>(&fields(context).status)) != 0;
}

Tensor* input(TF_OpKernelContext* context, int index) {
  return fields(context).params->inputs[index].tensor;
}

Tensor* output(TF_OpKernelContext* context, int index) {
  return fields(context).outputs[index].tensor;
}

// Other threads may read the tensor that was given, but the list of inputs is this run's alone.
std::shared_ptr<Tensor> substitute_input(TF_OpKernelContext* context, int index) {
  Tensor*& slot = fields(context).params->inputs[index].tensor;
  auto* room = new Storage;
  symbols().construct_tensor(room);
  Tensor* given = std::exchange(slot, reinterpret_cast<Tensor*>(room));
  return {slot, [&slot, given, room](Tensor*) {
            slot = given;
            symbols().destroy_tensor(room);
            delete room;
          }};
}

std::shared_ptr<Tensor> lock_variable(TF_OpKernelContext* context, int index) {
  CTensor handle(share(input(context, index)));
  if (c_api().TF_NumDims(handle.get()) != 0) invalid_argument("a resource must be a scalar");
  char* variable = nullptr;
  symbols().look_up_variable(context, c_api().TF_TensorData(handle.get()), &variable).get();

  static constexpr Storage kNoStackTrace{};
  auto* room = new Storage;
  symbols().hold_variable(room, index, "", variable, kNoStackTrace);
  std::shared_ptr<Storage> held(room, [](Storage* info) {
    symbols().release_variable(info);
    delete info;
  });
  void* info = room;
  symbols().lock_variables({&info, 1}).get();
  return {held, reinterpret_cast<Tensor*>(variable + kVariableTensorOffset)};
}

TF_Tensor* share(Tensor* tensor) {
  Status status;
  TF_Tensor* shared = symbols().to_c_tensor(tensor, status);
  check(status);
  return shared;
}

bool is_shared(Tensor* tensor) { return !symbols().is_unshared(tensor); }

void assign(Tensor* tensor, const TF_Tensor* from) { symbols().from_c_tensor(from, tensor).get(); }

PJRT_Buffer* buffer_of(Tensor* tensor) {
  return static_cast<PJRT_Buffer*>(symbols().get_buffer(tensor).get());
}

void set_buffer(Tensor* tensor, PJRT_Buffer* buffer) {
  symbols().set_buffer(buffer, &wrapped_client, tensor).get();
}

std::vector<int64_t> constant_input(TF_OpKernelContext* context, int index) {
  constexpr int kExactValue = 0;
  Lowering lowering(context);
  std::vector<int64_t> elements;
  symbols().constant_input(&lowering, index, &elements, kExactValue).get();
  return elements;
}

void lower_program(TF_OpKernelContext* context, int output, const std::string& program,
                   std::span<const int> inputs, DataType element, std::span<const int64_t> dims) {
  constexpr int kNoSchedule = 0, kOriginalApi = 1;
  Lowering lowering(context);
  void* builder = symbols().builder(&lowering);
  std::vector<XlaOp> operands;
  for (int index : inputs) operands.push_back(symbols().lowered_input(&lowering, index));
  XlaOp like = symbols().broadcast(symbols().zero(builder, element), dims);
  XlaOp result = symbols().custom_call(builder, "kermes.inline", operands,
                                       symbols().shape_of(builder, like).get(), program, false, {},
                                       nullptr, kNoSchedule, kOriginalApi);
  symbols().set_lowered_output(&lowering, output, result);
}

void lower_eigh(TF_OpKernelContext* context, bool is_lower, DataType type) {
  // Kermes ignores these, but TensorFlow's own GPUs share the compiler.
  constexpr int64_t kSweeps = 15;
  constexpr float kTolerance = 1e-6F;
  Lowering lowering(context);
  auto [vectors, values] =
      symbols().eigh(symbols().lowered_input(&lowering, 0), is_lower, kSweeps, kTolerance, true);
  symbols().set_lowered_output(&lowering, 0, symbols().convert(values, type));
  symbols().set_lowered_output(&lowering, 1, vectors);
}

}  // namespace kermes::tensorflow::internals
