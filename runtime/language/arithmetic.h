// The language's elementwise arithmetic, spelt out in the IR's computing dtypes.
#pragma once

#include <functional>

#include "runtime/language/number.h"
#include "runtime/language/syntax.h"

namespace tilebound::language {

/// Builds an operation on values of one computing dtype and one shape.
using Formula = std::function<ir::Value(const std::vector<ir::Value>&)>;

/// Promotes and broadcasts `operands`, applies `formula`, and rounds to the result's dtype.
Number compute(Emitter& emitter, const std::vector<Number>& operands, const Formula& formula);
Number compute(Emitter& emitter, ir::OpKind kind, const std::vector<Number>& operands);
/// `compute`, with integers taken as floats.
Number compute_in_floats(Emitter& emitter, std::vector<Number> operands, const Formula& formula);

Number apply_unary(Emitter& emitter, Operator op, const Number& a);
/// Any operator from `+` to `>=`, except `@`.
Number apply_binary(Emitter& emitter, Operator op, const Number& a, const Number& b);

/// `kind` is `Min` or `Max`.
Number extremum(Emitter& emitter, ir::OpKind kind, const Number& a, const Number& b);
Number ceiling_division(Emitter& emitter, const Number& a, const Number& b);
Number choose(Emitter& emitter, ir::Value condition, const Number& a, const Number& b);

/// Throws unless each number is an integer or a bool. `what` names the operation.
void expect_integers(const Emitter& emitter, const std::vector<Number>& numbers,
                     std::string_view what);

}  // namespace tilebound::language
