// What attributes, subscripts and comparisons mean for each kind of object.
#pragma once

#include "runtime/language/object.h"
#include "runtime/language/syntax.h"

namespace tilebound::language {

Object attribute_of(Emitter& emitter, const Object& object, std::string_view name);
Object subscript_of(Emitter& emitter, const Object& object, const std::vector<Object>& subscripts);
/// Any operator from `==` to `is not`.
Number compare_objects(Emitter& emitter, Operator op, const Object& a, const Object& b);

}  // namespace tilebound::language
