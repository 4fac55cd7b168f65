// Reads what ops are made of: types, attributes and locations. A file may name any of them by an
// alias, and may leave locations and the data of large tensors to its end.
#pragma once

#include <unordered_map>

#include "import/text/scanner.h"
#include "import/tree.h"

namespace kermes::import::text {

using Types = std::vector<const tree::Type*>;

struct Signature {
  Types operands, results;
};

class PartReader {
 public:
  // What is read is kept in `module`.
  PartReader(Scanner& in, tree::Module& module) : in_(in), module_(module) {}

  // Counts one level of whatever is read by recursion.
  class Nesting {
   public:
    explicit Nesting(PartReader& reader);
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  // types.cc
  const tree::Type* type();
  Types types();         // a, b
  Types result_types();  // a, or (a, b)
  Signature signature();

  // attributes.cc
  const tree::Attribute* attribute();
  void dictionary(tree::Dictionary& entries);           // {a = 1 : i64}
  void optional_dictionary(tree::Dictionary& entries);  // The same, or nothing.
  // The value of a field in a dialect's own syntax, where numbers have no type and words no quotes.
  const tree::Attribute* field();
  tree::Dictionary fields();  // <a = 1, b = [2, 3]>
  tree::Dictionary convolution_layout();
  std::pair<const tree::Attribute*, const tree::Type*> dense_tensor();
  std::string_view string();
  std::string_view symbol();
  const tree::Attribute* keep(tree::Attribute attribute);

  // shardings.cc
  const tree::Attribute* mesh();
  const tree::Attribute* axes(bool* is_open = nullptr);
  const tree::Attribute* sharding();
  const tree::Attribute* shardings();

  // aliases.cc
  bool definition();  // Of an alias, or of resources. False if none is next.
  // If a loc(...) is next, the user's source line is added to `location` once it is known.
  void optional_location(const std::shared_ptr<std::string>& location = nullptr);
  void resolve_references();  // At the end of the file.

 private:
  struct LocationUse {
    Scanner at;
    std::shared_ptr<std::string> location;
  };
  struct ResourceUse {
    Scanner at;
    ir::Type type;
    std::shared_ptr<std::string> data;
  };

  const tree::Type* keep_type(tree::Type type);
  tree::Type element_type();
  ir::Dims encoding();  // A tensor's, as its bounds.
  tree::Type tensor_type();
  tree::Type tuple_type();
  tree::Type quantized_type();
  const tree::Type* named_type();

  std::string_view key();
  tree::Attribute number();
  tree::Attribute dense_array();
  tree::Dictionary bare_fields();
  const tree::Attribute* named_attribute();
  const tree::Attribute* sdy_attribute(std::string_view name);  // Null if it is of no use.

  void resources();
  ir::Bytes resource(Scanner& in, const ir::Type& type);  // Empty until the end of the file.
  std::string source_line(Scanner& in) const;

  Scanner& in_;
  tree::Module& module_;
  int depth_ = 0;
  std::unordered_map<std::string_view, const tree::Type*> type_aliases_;
  std::unordered_map<std::string_view, const tree::Attribute*> attribute_aliases_;
  std::unordered_map<std::string_view, std::string> location_aliases_;
  std::unordered_map<std::string_view, Scanner> resources_;
  std::vector<LocationUse> location_uses_;
  std::unordered_map<std::string_view, ResourceUse> resource_uses_;
};

}  // namespace kermes::import::text
