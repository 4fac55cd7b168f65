// Dense linear algebra: StableHLO's two ops, the custom calls that JAX sends any platform, and
// those named "kermes.*" that python/kermes/_linalg.py lowers the other factorisations to.
#include <algorithm>

#include "expand/linalg/control.h"
#include "expand/linalg/matrix.h"
#include "import/rules/rules.h"
#include "ir/linear_algebra.h"
#include "support/text.h"

namespace kermes::import {
namespace {

using ir::Dims;
using ir::ElementType;
using ir::Value;
using ir::Values;
namespace linalg = expand::linalg;
using linalg::Array;
using Arrays = std::vector<Array>;
using Name = ir::Routine::Name;

// An op's operands and results as the algorithms have them: with one batch dimension, and with
// each vector as a column.
class Batch {
 public:
  // The first operand has `rank` dimensions after those of the batch.
  explicit Batch(Site& site, int64_t rank = 2) : site_(site), scope_(site.b) {
    Value first = site.operand(0);
    site.require(first.rank() >= rank, "the operand has too few dimensions");
    dims_.assign(first.dims().begin(), first.dims().end() - rank);
  }

  Array operand(int64_t i, int64_t rank) {
    Value x = site_.operand(i);
    Dims shape = shape_of(x.type(), rank);
    return Array(scope_, x).reshape(shape);
  }

  Array matrix(int64_t i) { return numbers(operand(i, 2)); }
  Array vector(int64_t i) { return numbers(operand(i, 1)); }
  Array square(int64_t i) {
    Array x = matrix(i);
    site_.require(x.height() == x.width(), "the matrix must be square");
    return x;
  }

  Arrays call(Name name, const Arrays& operands, int64_t size = 0) {
    Values values;
    for (Array x : operands) values.push_back(x.term());
    Arrays arrays;
    for (Value x : linear_algebra(site_.b, {name, size}, values)) arrays.emplace_back(scope_, x);
    return arrays;
  }

  Values results(const Arrays& arrays) const {
    Values values;
    for (Array x : arrays) {
      const ir::Type& type = site_.result_type(std::ssize(values));
      site_.require(x.dims() == shape_of(type, type.rank() - std::ssize(dims_)),
                    "a result has the wrong shape");
      values.push_back(x.convert(type.element).reshape(type.dims).term());
    }
    return values;
  }

 private:
  Dims shape_of(const ir::Type& type, int64_t rank) const {
    site_.require(rank >= 0 && rank <= 2 && type.rank() == std::ssize(dims_) + rank &&
                      std::equal(dims_.begin(), dims_.end(), type.dims.begin()),
                  "the batch dimensions must agree");
    Dims shape = ir::joined({ir::product(dims_)}, Dims(type.dims.end() - rank, type.dims.end()));
    shape.resize(3, 1);
    if (std::max(shape[1], shape[2]) > INT32_MAX) site_.unsupported("a size of 2^31 or more");
    return shape;
  }

  // StableHLO's own ops take every float. Factorisations in JAX are for 32 bits and up.
  Array numbers(Array x) const {
    ElementType part = ir::real_type(x.element());
    bool is_short = ir::byte_size(part) < 4;
    if (!ir::is_float(part) || (is_short && site_.op.name == "custom_call")) {
      site_.reject(cat("Unsupported dtype ", x.element()));
    }
    site_.require(part == ir::real_type(site_.operand(0).element()), "the types must agree");
    return is_short ? x.convert(ElementType::F32) : x;
  }

  Site& site_;
  linalg::Scope scope_;
  Dims dims_;
};

bool is_empty(Array x) { return ir::product(x.dims()) == 0; }

// A column with an entry for each on the diagonal, for a matrix that is empty.
Array no_diagonal(Array x) { return x.zeros(std::min(x.height(), x.width()), 1); }

Values cholesky(Site& site) {
  Batch batch(site);
  Array a = batch.square(0);
  if (is_empty(a)) return batch.results({a});
  const auto* is_lower = tree::find<int64_t>(site.op.attributes, "lower");
  if (!is_lower || !*is_lower) return batch.results(batch.call(Name::Cholesky, {a}));
  return batch.results({batch.call(Name::Cholesky, {a.transposed()})[0].transposed()});
}

Values triangular_solve(Site& site) {
  Batch batch(site);
  Array a = batch.square(0), b = batch.matrix(1);
  std::string_view transpose = site.text("transpose_a");
  bool is_left = site.integer("left_side"), is_lower = site.integer("lower");
  site.require(transpose == "NO_TRANSPOSE" || transpose == "TRANSPOSE" || transpose == "ADJOINT",
               "transpose_a is not valid");
  site.require(a.height() == (is_left ? b.height() : b.width()), "the sizes must agree");
  if (is_empty(b)) return batch.results({b});

  if (transpose == "ADJOINT") a = conj(a);
  if ((transpose == "NO_TRANSPOSE") != is_left) {
    a = a.transposed();
    is_lower = !is_lower;
  }
  Name solve = is_lower ? Name::SolveLower : Name::SolveUpper;
  if (site.integer("unit_diagonal")) solve = is_lower ? Name::SolveUnitLower : Name::SolveUnitUpper;
  if (is_left) return batch.results(batch.call(solve, {a, b}));
  return batch.results({batch.call(solve, {a, b.transposed()})[0].transposed()});
}

Values cholesky_update(Site& site) {
  Batch batch(site);
  Array u = batch.square(0), x = batch.vector(1);
  site.require(x.height() == u.height() && !ir::is_complex(u.element()),
               "it takes a real matrix and a vector of its size");
  return batch.results(
      {is_empty(u) ? u : batch.call(Name::CholeskyUpdate, {u, x.transposed()})[0]});
}

Values lu(Site& site) {
  Batch batch(site);
  Array a = batch.matrix(0);
  if (is_empty(a)) return batch.results({a, no_diagonal(a), row_numbers(a)});
  return batch.results(batch.call(Name::Lu, {a}));
}

Values pivots_to_permutation(Site& site) {
  Batch batch(site, 1);
  Array pivots = batch.operand(0, 1).convert(linalg::kIndex);
  site.require(site.result_type().rank() > 0, "the result must be a vector");
  int64_t size = site.result_type().dims.back();
  if (is_empty(pivots)) return batch.results({row_numbers(pivots.zeros(size, 1))});
  return batch.results(batch.call(Name::PivotsToPermutation, {pivots}, size));
}

Values tridiagonal_solve(Site& site) {
  Batch batch(site);
  Array bands = batch.matrix(0), b = batch.matrix(1), least_pivot = batch.operand(2, 0);
  site.require(bands.width() == 3 && bands.height() == b.height(),
               "it takes three coefficients for each row of the right-hand side");
  return batch.results(
      {is_empty(b) ? b : batch.call(Name::SolveTridiagonal, {bands, b, least_pivot})[0]});
}

Values qr(Site& site) {
  Batch batch(site);
  Array a = batch.matrix(0);
  if (is_empty(a)) return batch.results({a, no_diagonal(a)});
  return batch.results(batch.call(Name::Qr, {a}));
}

Values pivoted_qr(Site& site) {
  Batch batch(site);
  Array a = batch.matrix(0);
  if (is_empty(a)) return batch.results({a, row_numbers(a.transposed()), no_diagonal(a)});
  Arrays found = batch.call(Name::PivotedQr, {a});
  return batch.results({found[0], found[2], found[1]});
}

Values hessenberg(Site& site) {
  Batch batch(site);
  Array a = batch.square(0);
  if (is_empty(a) || a.height() == 1) {
    return batch.results({a, a.zeros(std::max<int64_t>(a.height() - 1, 0), 1)});
  }
  return batch.results(batch.call(Name::Hessenberg, {a}));
}

Values multiply_by(Site& site, Batch& batch, Name product, Array c) {
  Array factors = batch.matrix(0), taus = batch.vector(1);
  site.require(taus.height() <= std::min(factors.height(), factors.width()) &&
                   factors.height() == c.height(),
               "the sizes must agree");
  if (is_empty(taus) || is_empty(c)) return batch.results({c});
  if (product == Name::FormQ) return batch.results(batch.call(product, {factors, taus}));
  return batch.results(batch.call(product, {factors, taus, c}));
}

Values householder_product(Site& site) {
  Batch batch(site);
  return multiply_by(site, batch, Name::FormQ, identity_like(batch.matrix(0)));
}

template <Name product>
Values multiply_by_q(Site& site) {
  Batch batch(site);
  return multiply_by(site, batch, product, batch.matrix(2));
}

// The configuration is "lower,sort,iterations,tolerance". Values are always sorted and converged.
Values eigh(Site& site) {
  Batch batch(site);
  Array a = batch.square(0);
  if (is_empty(a)) return batch.results({a, real(no_diagonal(a))});
  bool is_lower = site.text("backend_config").starts_with('1');
  return batch.results(batch.call(Name::Eigh, {is_lower ? a : adjoint(a)}));
}

// Gives the values alone, or the values, u and v.
Values svd(Site& site) {
  Batch batch(site);
  Array a = batch.matrix(0);
  site.require(a.height() >= a.width(), "the matrix must not be wide");
  if (site.result_types.size() == 1) {
    return batch.results(
        {is_empty(a) ? real(no_diagonal(a)) : batch.call(Name::SingularValues, {a})[0]});
  }
  int64_t columns = site.result_type(1).dims == site.operand(0).dims() ? a.width() : a.height();
  if (is_empty(a)) {
    return batch.results({real(no_diagonal(a)), identity_like(a.zeros(a.height(), columns)),
                          a.zeros(a.width(), a.width())});
  }
  return batch.results(batch.call(Name::Svd, {a}, columns));
}

constexpr NamedRule kRules[] = {
    {"cholesky", cholesky},
    {"triangular_solve", triangular_solve},
    {"@Eigh", eigh},
    {"@LuDecomposition", lu},
    {"@ProductOfElementaryHouseholderReflectors", householder_product},
    {"@Qr", qr},
    {"@kermes.cholesky_update", cholesky_update},
    {"@kermes.hessenberg", hessenberg},
    {"@kermes.multiply_by_adjoint_of_q", multiply_by_q<Name::MultiplyByAdjointOfQ>},
    {"@kermes.multiply_by_q", multiply_by_q<Name::MultiplyByQ>},
    {"@kermes.pivoted_qr", pivoted_qr},
    {"@kermes.pivots_to_permutation", pivots_to_permutation},
    {"@kermes.svd", svd},
    {"@kermes.tridiagonal_solve", tridiagonal_solve},
};

}  // namespace

Rules linalg_rules() { return kRules; }

}  // namespace kermes::import
