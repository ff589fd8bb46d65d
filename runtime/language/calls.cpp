#include <algorithm>
#include <utility>

#include "runtime/language/builtins/builtin.h"
#include "runtime/language/evaluator.h"
#include "runtime/language/limits.h"
#include "runtime/language/parser.h"

namespace tilebound::language {
namespace {

const Definitions& prelude() {
  static const std::shared_ptr<const Definitions> definitions = parse_definitions(
#include "prelude.inc"
      , 1);
  return *definitions;
}

}  // namespace

const Object* Frame::find(std::string_view name) const {
  for (const Frame* frame = this; frame != nullptr; frame = frame->scope) {
    const auto found = frame->flow.variables.find(name);
    if (found != frame->flow.variables.end()) return &found->second;
  }
  return nullptr;
}

Evaluator::Evaluator(Emitter& emitter, const Definitions& definitions, const Bindings& bindings)
    : emitter(emitter), bindings(bindings) {
  push_frame(nullptr);
  try {
    for (const Statement& statement : definitions.statements) {
      const auto first = static_cast<ptrdiff_t>(emitter.program().body.ops.size());
      run({&statement, 1});
      const std::vector<ir::Op>& ops = emitter.program().body.ops;
      if (!emitter.tensors.empty() ||
          !std::ranges::all_of(ops.begin() + first, ops.end(), ir::is_pure, &ir::Op::kind)) {
        throw Error(ErrorCode::Type, "a module's constant cannot make a tensor or a block loop")
            .at(statement.location)
            .with_fix("move this into a kernel");
      }
    }
  } catch (Error& error) {
    explain(error);
    throw;
  }
}

Evaluator::Step::Step(Evaluator& evaluator) : depth_(evaluator.depth_) {
  evaluator.emitter.spend(1);
  if (depth_ == kMaxLoweringDepth) {
    throw Error(ErrorCode::Limit, "statements, expressions and calls are nested more than {} deep",
                kMaxLoweringDepth);
  }
  ++depth_;
}

void Evaluator::explain(Error& error) const {
  constexpr size_t kMostCallsShown = 4;
  if (!error.location) error.location = emitter.location;
  size_t shown = 0;
  for (auto call = calls_.rbegin(); call != calls_.rend() && shown < kMostCallsShown; ++call) {
    const Function* function = (*call)->function;
    if (function == nullptr || function->is_kernel || (*call)->is_prelude) continue;
    error.notes.push_back(
        fmt::format("in `{}`, called at line {}", function->name, (*call)->call_site.line));
    ++shown;
  }
}

Frame& Evaluator::push_frame(const Frame* scope) {
  Frame& pushed = frames_.emplace_back();
  pushed.scope = scope;
  pushed.call_site = emitter.location;
  pushed.is_prelude = scope != nullptr && scope->is_prelude;
  calls_.push_back(&pushed);
  set_exits(emitter.boolean(false));
  return pushed;
}

Object Evaluator::evaluate_call(const Expression& call) {
  const Object callee = evaluate(call.children[0]);
  const BoundBuiltin* bound = callee.as<BoundBuiltin>();
  const bool is_deferred = bound != nullptr && bound->builtin->takes_syntax;
  std::vector<Argument> arguments;
  for (const Expression& argument : std::span(call.children).subspan(1)) {
    arguments.push_back({argument.keyword, is_deferred ? Object{} : evaluate(argument), &argument});
  }
  locate(call.location);
  std::vector<Mention>* const mentions = std::exchange(mentions_, nullptr);
  Object result = this->call(callee, arguments);
  mentions_ = mentions;
  return result;
}

Object Evaluator::call(const Object& callee, const std::vector<Argument>& arguments) {
  if (const auto* dtype = callee.as<ir::DType>()) {
    const Call cast(*this, ir::name_of(*dtype), Signature::parse("value"), arguments);
    return {Number{convert(emitter, cast.number("value"), *dtype)}};
  }
  if (const auto* bound = callee.as<BoundBuiltin>()) {
    const Builtin& builtin = *bound->builtin;
    Call call(*this, builtin.name, Signature::parse(builtin.signature), arguments);
    call.self = bound->self.get();
    return builtin.run(call);
  }
  const Closure* closure = callee.as<Closure>();
  if (closure == nullptr) refuse_object(emitter, callee, "what is called", "a function");
  const Function& function = *closure->function;
  if (function.is_kernel) {
    throw Error(ErrorCode::Type, "`{}` is a kernel, which only the host can launch", function.name)
        .with_fix("move the shared code into a plain function");
  }

  Signature signature{.positional = function.parameters.size()};
  for (const Function::Parameter& parameter : function.parameters) {
    signature.slots.push_back({parameter.name, static_cast<bool>(parameter.default_value)});
  }
  const Call call(*this, function.name, std::move(signature), arguments);
  Variables parameters;
  for (const Function::Parameter& parameter : function.parameters) {
    if (const Argument* given = call.argument(parameter.name))
      parameters[parameter.name] = given->object;
  }
  return run_function(*closure, std::move(parameters));
}

Object Evaluator::run_function(const Closure& closure, Variables parameters) {
  const Function& function = *closure.function;
  if (std::ranges::count(calls_, &function, &Frame::function) > 0) {
    throw Error(ErrorCode::Type,
                "`{}` calls itself, and functions are inlined, so there is no recursion",
                function.name)
        .with_fix("use a loop");
  }
  if (calls_.size() > kMaxInlineDepth) {
    throw Error(ErrorCode::Limit, "calls are nested more than {} deep", kMaxInlineDepth);
  }
  emitter.spend(function.parameters.size());
  Frame& callee = push_frame(closure.scope);
  callee.function = &function;
  for (const Function::Parameter& parameter : function.parameters) {
    if (!parameters.contains(parameter.name))
      parameters[parameter.name] = evaluate(parameter.default_value);
  }
  callee.flow.variables = std::move(parameters);
  run(function.body);

  const auto returned = callee.flow.variables.find(kReturned);
  Object result = returned == callee.flow.variables.end() ? Object{} : returned->second;
  calls_.pop_back();
  emitter.location = callee.call_site;
  if (const Unusable* unusable = result.as<Unusable>()) {
    throw Error(ErrorCode::Type, "what `{}` returns {}", function.name, unusable->reason);
  }
  if (!result.is_none() && !emitter.is_true(callee.flow.skips)) {
    throw Error(ErrorCode::Type, "`{}` returns a value on some paths only", function.name)
        .with_fix("end it with a `return`");
  }
  return result;
}

Object Evaluator::call_prelude(std::string_view name, const std::vector<Argument>& arguments) {
  if (prelude_ == nullptr) {
    Frame& module = push_frame(nullptr);
    module.is_prelude = true;
    module.flow.variables["report"] = {BoundBuiltin{&report_builtin()}};
    run(prelude().statements);
    calls_.pop_back();
    prelude_ = &module;
  }
  return call(*prelude_->find(name), arguments);
}

}  // namespace tilebound::language
