// Kernels are proved in parallel, and then variants are compiled in parallel. Each job writes only
// its own result, and the file is laid out afterwards, so the order of the work leaves no trace.
#include "runtime/launch/build/build.h"

#include <sched.h>

#include <algorithm>
#include <map>
#include <thread>

#include "runtime/launch/build/coverage.h"
#include "runtime/launch/checked_launch.h"
#include "runtime/plan/outline.h"

namespace tilebound::launch {
namespace {

namespace bundle = compile::bundle;

size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// Throws the failure of the earliest job that has one, whichever failed first.
void run_jobs(size_t count, const std::function<void(size_t)>& job,
              const std::function<void(size_t, size_t)>& progress = {}) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  const auto work = [&](bool reports) {
    for (size_t number = 0; (number = next++) < count;) {
      try {
        job(number);
      } catch (...) {
        failures[number] = std::current_exception();
        next = count;
      }
      const size_t finished = ++done;
      if (reports && finished < count) progress(finished, count);
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min(count, usable_cores())) helpers.emplace_back(work, false);
    work(static_cast<bool>(progress));
  }
  if (progress) progress(count, count);
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

/// In the order of their names, each once.
std::vector<host::Target> resolve_targets(const host::Host& host,
                                          const std::vector<std::string>& names) {
  if (names.empty()) {
    throw Error(ErrorCode::Target, "a bundle needs a target")
        .with_fix("name some, such as `cpu`, `cuda:sm_90a` and `hip:gfx942`");
  }
  std::map<bundle::Target, host::Target> found;
  for (const std::string& name : names) {
    const host::Target target = host.find_target(name);
    const host::Backend& backend = *target.backend;
    if (target.device != nullptr && target.device->is_reference) {
      throw Error(ErrorCode::Target, "`{}` is no target: it works from the source", name)
          .with_fix("leave it out; every bundle runs there");
    }
    for (const std::string& arch :
         name == backend.name() ? backend.bundle_archs() : std::vector{target.arch}) {
      found[{backend.name(), arch}] = {&backend, arch};
    }
  }
  std::vector<host::Target> targets;
  for (const auto& entry : found) targets.push_back(entry.second);
  return targets;
}

std::vector<Arguments> instances_of(const Kernel& kernel, const BuildRequest& request) {
  std::vector<Arguments> instances;
  for (const BuildRequest::Instance& instance : request.instances) {
    if (instance.kernel == kernel.declared.name) instances.push_back(instance.arguments);
  }
  if (!request.instances.empty()) return instances;
  for (const language::Parameter& parameter : kernel.declared.parameters) {
    if (parameter.kind != language::Parameter::Kind::Const || parameter.default_value) continue;
    kernel.host.log().warn(
        fmt::format("no code is built for `{}`, whose `{}` has no default: name an instance",
                    kernel.declared.name, parameter.name));
    return {};
  }
  return {Arguments()};
}

struct Compiled {
  std::string host_side;
  std::string artifact;
  std::optional<Error> refusal;
};

/// One kernel on its way into the file.
struct Part {
  const Kernel* kernel = nullptr;
  Coverage coverage;
  std::vector<Compiled> results;  ///< By need.
};

/// The needs of one part that differ only in their target, and so share a plan.
struct Job {
  Part* part;
  std::vector<size_t> needs;
};

void add_jobs(Part& part, std::vector<Job>& jobs) {
  const std::vector<Need>& needs = part.coverage.needs;
  part.results.resize(needs.size());
  const auto first = static_cast<ptrdiff_t>(jobs.size());
  for (size_t number = 0; number < needs.size(); ++number) {
    auto job = std::find_if(jobs.begin() + first, jobs.end(), [&](const Job& other) {
      const Need& its = needs[other.needs[0]];
      return its.form == needs[number].form && its.facts == needs[number].facts;
    });
    if (job == jobs.end()) job = jobs.insert(job, {&part});
    job->needs.push_back(number);
  }
}

void compile_job(const Job& job, std::span<const host::Target> targets) {
  const std::vector<Need>& needs = job.part->coverage.needs;
  const Need& first = needs[job.needs[0]];
  const compile::Planned planned = compile::plan_variant(first.form->checked(), first.facts);
  const std::string host_side = bundle::encode(planned.host_side);
  for (const size_t number : job.needs) {
    const host::Target& target = targets[needs[number].target];
    Compiled& result = job.part->results[number];
    try {
      result = {host_side, target.backend->compile(planned.ir_text, target.arch).artifact};
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      result.refusal = error;
    }
  }
}

void refuse_instances_without_code(const Part& part, std::span<const host::Target> targets) {
  std::map<std::pair<size_t, size_t>, const Error*> refusals;
  for (size_t k = 0; k < part.results.size(); ++k) {
    const Need& need = part.coverage.needs[k];
    if (!need.instance) continue;
    const std::optional<Error>& refusal = part.results[k].refusal;
    const auto [entry, is_new] = refusals.try_emplace({*need.instance, need.target});
    if (is_new || !refusal) entry->second = refusal ? &*refusal : nullptr;
  }
  for (const auto& [place, refusal] : refusals) {
    if (refusal == nullptr) continue;
    const host::Target& target = targets[place.second];
    throw Error(*refusal).with_note(fmt::format("while building `{}` for {}:{}",
                                                part.kernel->declared.name, target.backend->name(),
                                                target.arch));
  }
}

class Shelver {
 public:
  Shelver(host::BundleWriter& file, const Part& part) : file_(file), part_(part) {}

  host::Section write(size_t target) {
    shelf_ = {.tunings = part_.coverage.tunings[target]};
    places_.clear();
    for (size_t k = 0; k < part_.results.size(); ++k) {
      const Need& need = part_.coverage.needs[k];
      const Compiled& result = part_.results[k];
      if (need.target != target || result.refusal) continue;
      form_for(need).variants.push_back(
          {need.facts, file_.add(result.host_side), file_.add(result.artifact)});
    }
    return file_.add(bundle::encode(shelf_));
  }

 private:
  bundle::Form& form_for(const Need& need) {
    const auto [place, is_new] = places_.try_emplace(need.plain, shelf_.specialisations.size());
    if (is_new) {
      const ir::Program& program = need.plain->checked().program;
      const std::vector<const ir::Op*> pins = compile::Pins::find(program);
      shelf_.specialisations.push_back(
          {need.plain->key(),
           pins.empty() ? 0 : file_.add(bundle::encode(plan::host_part(program, {}, pins))),
           {{.proof = proof_of(*need.plain)}}});
    }
    std::vector<bundle::Form>& forms = shelf_.specialisations[place->second].forms;
    const bundle::Retiling* tiles = need.form->retiling();
    const host::Section retiling = tiles != nullptr ? file_.add(bundle::encode(*tiles)) : 0;
    const auto form = std::ranges::find_if(forms, [&](const bundle::Form& other) {
      return other.retiling == retiling && other.repacks == need.form->repacks();
    });
    if (form != forms.end()) return *form;
    return forms.emplace_back(
        bundle::Form{need.form->repacks(), proof_of(*need.form), {}, retiling});
  }

  host::Section proof_of(const compile::Specialisation& form) {
    host::Section& section = proofs_[&form];
    if (section == 0) section = file_.add(bundle::encode(form.proof()));
    return section;
  }

  host::BundleWriter& file_;
  const Part& part_;
  bundle::Shelf shelf_;
  std::map<const compile::Specialisation*, size_t> places_;
  std::map<const compile::Specialisation*, host::Section> proofs_;
};

std::string write_bundle(const host::SourceFile& source, std::span<const host::Target> targets,
                         const std::vector<Part>& parts) {
  host::BundleWriter file;
  bundle::Index index = {.source = file.add(bundle::encode(source))};
  for (const host::Target& target : targets) {
    index.targets.push_back({target.backend->name(), target.arch});
  }
  for (const Part& part : parts) {
    bundle::KernelRecord record = {part.kernel->declared};
    Shelver shelver(file, part);
    for (size_t target = 0; target < targets.size(); ++target) {
      record.shelves.push_back(shelver.write(target));
    }
    index.kernels.push_back({record.declared.name, file.add(bundle::encode(record))});
  }
  const host::Section index_section = file.add(bundle::encode(index));
  return std::move(file).finish(index_section);
}

}  // namespace

std::string build_bundle(const Module& module, const BuildRequest& request) {
  const std::vector<host::Target> targets = resolve_targets(module.host(), request.targets);
  host::SourceFile source = *module.source().file();
  // What the caller's module has already been launched with must not change the bundle.
  const Module fresh(module.host(), source.name, source.text, source.first_line);
  if (fresh.kernel_count() == 0) {
    throw Error(ErrorCode::Type, "{} has no kernel", source.name)
        .with_fix("mark a function `@kernel`");
  }

  std::vector<Part> parts(fresh.kernel_count());
  run_jobs(parts.size(), [&](size_t k) {
    const Kernel& kernel = fresh.kernel_at(k);
    try {
      parts[k] = {&kernel,
                  cover(kernel, instances_of(kernel, request), targets, request.with_shares)};
    } catch (Error& error) {
      error.notes.push_back(fmt::format("while building `{}`", kernel.declared.name));
      if (request.instances.empty() && error.fix.empty()) {
        error.fix = "if its default dtypes and constants do not suit it, name others as instances";
      }
      throw;
    }
  });
  std::vector<Job> jobs;
  for (Part& part : parts) add_jobs(part, jobs);
  run_jobs(jobs.size(), [&](size_t k) { compile_job(jobs[k], targets); }, request.progress);
  for (const Part& part : parts) refuse_instances_without_code(part, targets);

  source.name = std::filesystem::path(source.name).filename();
  return write_bundle(source, targets, parts);
}

}  // namespace tilebound::launch
