// The tables that a bytecode file's ops refer to by index. An entry is decoded when it is first
// asked for, so an encoding that Kermes does not know matters only if an op needs its meaning.
#pragma once

#include "import/bytecode/cursor.h"
#include "import/tree.h"

namespace kermes::import::bytecode {

class Tables {
 public:
  // Decoded entries are kept in `module`.
  Tables(tree::Module& module, std::vector<std::string_view> strings,
         const std::vector<std::string_view>& dialects, Cursor sizes, Cursor data);

  // Each looks up `index`, which was read from `from`.
  const tree::Type* type(const Cursor& from, uint64_t index);
  const tree::Attribute* attribute(const Cursor& from, uint64_t index);
  ir::Location location(const Cursor& from, uint64_t index);  // The innermost file and line.

 private:
  struct Entry {
    std::string_view dialect;
    bool is_binary = false;  // Otherwise it is MLIR text.
    Cursor bytes;
    const tree::Type* type = nullptr;
    const tree::Attribute* attribute = nullptr;
    std::optional<ir::Location> location;
  };

  // Entries refer to each other, and in a corrupt file to themselves.
  class Nesting {
   public:
    Nesting(Tables& tables, const Cursor& in) : depth_(tables.depth_) {
      in.require(++depth_ <= 512, "types or attributes nest too deeply");
    }
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  const tree::Type* read_type(Cursor& in) { return type(in, in.varint()); }
  tree::Type vhlo_type(Cursor in);
  tree::Type builtin_type(Cursor in);
  tree::Type tensor_type(Cursor in, const ir::Dims& bounds = {});
  ir::Dims read_bounds(Cursor& in);
  tree::Type tuple_type(Cursor in);
  tree::Type quantized_type(Cursor in, bool is_per_axis);

  const tree::Attribute* read_attribute(Cursor& in) { return attribute(in, in.varint()); }
  const tree::Attribute* read_optional(Cursor& in);
  const tree::Attribute* read_integer(Cursor& in) { return keep({in.signed_varint()}); }
  std::string_view read_name(Cursor& in);
  const tree::Attribute* keep(tree::Attribute attribute) {
    return &module_.attributes.emplace_back(std::move(attribute));
  }
  tree::Attribute array_attribute(Cursor& in);
  tree::Attribute vhlo_attribute(Cursor in);
  tree::Attribute builtin_attribute(Cursor in);
  tree::Attribute number_attribute(Cursor in);
  tree::Attribute dictionary_attribute(Cursor in);
  tree::Attribute tensor_attribute(Cursor in);
  ir::Location builtin_location(Cursor in);

  tree::Attribute sdy_attribute(Cursor in);
  tree::Attribute vhlo_mesh_attribute(uint64_t code, Cursor in);
  tree::Attribute sub_axis(Cursor& in);

  tree::Module& module_;
  std::vector<std::string_view> strings_;
  std::vector<Entry> attributes_, types_;
  int depth_ = 0;
};

}  // namespace kermes::import::bytecode
