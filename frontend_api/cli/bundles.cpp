// The commands that make a bundle and list one.
#include <unistd.h>

#include <list>

#include "frontend_api/cli/arguments.h"
#include "frontend_api/cli/files.h"
#include "frontend_api/cli/reports.h"

namespace tilebound::cli {
namespace {

/// Spaces and commas part words, except within a shape.
std::vector<std::string> words_of(const std::string& instance) {
  std::vector<std::string> words(1);
  bool is_in_shape = false;
  for (const char letter : instance) {
    is_in_shape = letter == '[' || (is_in_shape && letter != ']');
    if (is_in_shape || (letter != ' ' && letter != ',')) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
  }
  std::erase(words, "");
  if (words.empty() || words[0].find('=') != std::string::npos) {
    throw wrong_call(fmt::format("the instance `{}` does not start with a kernel's name", instance),
                     "write it as in --instance 'matmul a=bf16 b=bf16 out=f32 BK=32'");
  }
  return words;
}

}  // namespace

int build(const Options& options) {
  if (identity_of(options.output) == identity_of(options.file)) {
    throw wrong_call(fmt::format("the bundle would replace its source, {}", options.file));
  }
  require_writable(options.output);
  const tb::Module module = open_runtime(options).load(options.file);
  tb::Build build = {.targets = options.targets, .with_shares = options.with_shares};
  std::list<Arguments> described;
  for (const std::string& instance : options.instances) {
    const std::vector<std::string> words = words_of(instance);
    const tb::Kernel kernel = module.kernel(words[0]);
    const tb::Args args =
        described
            .emplace_back(kernel, parse_operands(kernel, {words.begin() + 1, words.end()}),
                          tb::Device())
            .get();
    build.instances.push_back({kernel, {args.data, args.data + args.size}});
  }
  if (isatty(STDERR_FILENO)) build.progress = progress_bar("building");
  module.build(options.output, build);
  print_bundle(options, options.output, tb::report_bundle(options.output));
  return 0;
}

int list(const Options& options) {
  print_bundle(options, options.file, tb::report_bundle(options.file));
  return 0;
}

}  // namespace tilebound::cli
