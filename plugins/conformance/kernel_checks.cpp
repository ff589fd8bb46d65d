#include <algorithm>
#include <deque>
#include <set>
#include <sstream>

#include "plugins/conformance/checks.h"
#include "plugins/conformance/specimen.h"

namespace tilebound::conformance {
namespace {

/// A group's module, which is parsed when a case first needs it.
class Kernels {
 public:
  Kernels(const tb::Runtime& runtime, const Group& group) : runtime_(runtime), group_(group) {}

  tb::Kernel of(const Case& launch) {
    if (!module_) module_ = runtime_.compile(group_.name + ".tb", group_.source);
    return module_.kernel(launch.kernel);
  }

 private:
  const tb::Runtime& runtime_;
  const Group& group_;
  tb::Module module_;
};

/// One launch of a case, and all that can be seen of it.
class Trial {
 public:
  Trial(const tb::Kernel& kernel, const Case& launch, const tb::Device& device,
        Specimen::Fence fence) {
    std::vector<tb_arg> args;
    std::vector<bool> may_change;
    for (const auto& argument : launch.arguments) {
      const auto* spec = std::get_if<TensorSpec>(&argument);
      if (spec == nullptr) {
        args.push_back(std::get<tb_arg>(argument));
        continue;
      }
      const tb_param_info& parameter = kernel.param(args.size());
      may_change.push_back(parameter.kind != TB_PARAM_IN && !spec->is_kept);
      specimens_.emplace_back(parameter.name, *spec, args.size(), device, fence);
      args.push_back(tb::arg(specimens_.back().tensor()));
    }

    Session::take_output();
    try {
      kernel.on(device).launch(args);
      device.synchronize();
    } catch (const tb::Error& error) {
      if (error.code() != TB_ERROR_FAULT || !launch.faults) throw;
      fault_ = error.what();
      device.synchronize();  // A fault is reported once.
    }
    expect(!launch.faults || !fault_.empty(), "`{}` reported no fault", device.info().name);

    std::istringstream output(Session::take_output());
    for (std::string line; std::getline(output, line);) lines_.insert(line);
    for (size_t k = 0; k < specimens_.size(); ++k) {
      results_.push_back(specimens_[k].read_back(may_change[k]));
    }
  }

  void expect_like(const Trial& reference, double tolerance) const {
    expect(fault_ == reference.fault_, "the fault is\n{}\ninstead of\n{}", fault_,
           reference.fault_);
    if (!fault_.empty()) return;  // The outputs are unspecified.
    for (size_t k = 0; k < results_.size(); ++k) {
      const tb_dtype dtype = specimens_[k].tensor().dtype;
      for (size_t element = 0; element < results_[k].size(); ++element) {
        const uint64_t actual = results_[k][element];
        const uint64_t expected = reference.results_[k][element];
        if (are_close(dtype, actual, expected, tolerance)) continue;
        throw Verdict{Outcome::Failed,
                      fmt::format("{} is {} instead of {}", specimens_[k].describe(element),
                                  to_text(dtype, actual), to_text(dtype, expected))};
      }
    }
    for (const std::string& line : reference.lines_) {
      expect(lines_.count(line) == reference.lines_.count(line),
             "it printed `{}` {} times instead of {}", line, lines_.count(line),
             reference.lines_.count(line));
    }
  }

 private:
  std::deque<Specimen> specimens_;
  std::vector<Elements> results_;
  std::multiset<std::string> lines_;
  std::string fault_;
};

void compile(const tb::Kernel& kernel, const Case& launch, const std::string& target) {
  std::deque<tb::Tensor> tensors;
  std::vector<tb_arg> args;
  for (const auto& argument : launch.arguments) {
    const auto* spec = std::get_if<TensorSpec>(&argument);
    args.push_back(spec == nullptr ? std::get<tb_arg>(argument)
                                   : tb::arg(tensors.emplace_back(nullptr, spec->dtype, spec->shape,
                                                                  spec->strides, tb_memory{},
                                                                  TB_TENSOR_PLACEHOLDER)));
  }
  kernel.explain(args, target);
}

/// A backend says that it lacks something with `target` or `limit`.
void allowing_refusal(const Group& group, const Check& check) {
  try {
    check();
  } catch (const tb::Error& error) {
    const bool is_refusal = error.code() == TB_ERROR_TARGET || error.code() == TB_ERROR_LIMIT;
    if (!is_refusal || !group.is_optional) throw;
    throw Verdict{Outcome::Refused, error.info().message};
  }
}

}  // namespace

void run_cases(Session& session, const tb::Runtime& runtime, const std::string& device) {
  using enum Specimen::Fence;
  for (const Group& group : all_groups()) {
    Kernels kernels(runtime, group);
    for (const Case& launch : group.cases) {
      session.run(fmt::format("{}/{}/{}", device, group.name, launch.name), [&] {
        const Trial expected(kernels.of(launch), launch, runtime.device("debug"), Below);
        allowing_refusal(group, [&] {
          // The second launch also meets whatever the first left in scratch and workspace.
          for (const Specimen::Fence fence : {Below, Above}) {
            Trial(kernels.of(launch), launch, runtime.device(device), fence)
                .expect_like(expected, launch.tolerance);
          }
        });
      });
    }
  }
}

void compile_cases(Session& session, const tb::Runtime& runtime, const std::string& target) {
  for (const Group& group : all_groups()) {
    Kernels kernels(runtime, group);
    for (const Case& launch : group.cases) {
      session.run(fmt::format("compile {}/{}/{}", target, group.name, launch.name), [&] {
        allowing_refusal(group, [&] { compile(kernels.of(launch), launch, target); });
      });
    }
  }
}

void compile_for_each_arch(Session& session, const tb::Runtime& runtime, const Plugin& plugin) {
  const Group& group = all_groups().front();
  const Case& launch = group.cases.front();
  Kernels kernels(runtime, group);
  for (const std::string& arch : plugin.archs) {
    session.run("plugin/archs/" + arch,
                [&] { compile(kernels.of(launch), launch, plugin.name + ':' + arch); });
  }
}

}  // namespace tilebound::conformance
