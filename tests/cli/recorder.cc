#include "cli/recorder.h"

#include <unistd.h>
#include <nlohmann/json.hpp>

#include <stdexcept>
#include <utility>

namespace unspool::test {

Recorder::Recorder(User user, std::string engine, std::string subcommand)
    : engine_(std::move(engine)), subcommand_(std::move(subcommand)) {
  launch_.folder = folder_.path();
  if (user == User::current || geteuid() != 0) return;
  constexpr uid_t nobody = 65534;
  launch_.user = nobody;
  tool_ = folder_.copy(tool_, "unspool");
  for (const char* name : {"libunspool-sampler.so", "libunspool-heap.so"}) folder_.copy(build_path(name), name);
  if (chown(folder_.path().c_str(), nobody, nobody) != 0) throw std::runtime_error("cannot give away the folder");
}

std::string Recorder::install(const std::string& program) const {
  std::string path = folder_.copy(program_path(program), program);
  if (launch_.user && chown(path.c_str(), *launch_.user, *launch_.user) != 0) {
    throw std::runtime_error("cannot give away " + path);
  }
  return path;
}

Words Recorder::command(const Words& arguments) const {
  Words words = {tool_, subcommand_, "--engine", engine_};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Recording Recorder::record(const Words& arguments) const {
  output_of(command(arguments), launch_);
  return read();
}

Recording Recorder::read(const std::string& file) const {
  const auto report = [&](const char* format) {
    return output_of({tool_, "report", "--no-inline", "--format", format, file},
                     {.folder = launch_.folder, .user = launch_.user});
  };
  const nlohmann::json totals = nlohmann::json::parse(report("json"));
  std::vector<FoldedStack> stacks = parse_folded(report("folded"));
  std::erase_if(stacks, [](const FoldedStack& stack) { return stack.comm == "[unsampled]"; });
  return {std::move(stacks),
          totals.at("samples"),
          totals.at("complete").get<uint64_t>() + totals.value("unread", uint64_t{0}),
          totals.at("lost"),
          totals.at("derived"),
          totals.value("unsampled", uint64_t{0})};
}

std::map<std::string, uint64_t> Recorder::amounts(const std::string& event, const Words& options) const {
  Words command = {tool_, "report", "--format", "json", "--event", event};
  command.insert(command.end(), options.begin(), options.end());
  const auto report = nlohmann::json::parse(output_of(command, {.folder = launch_.folder, .user = launch_.user}));
  std::map<std::string, uint64_t> totals = {{"", report.at("weight")}};
  for (const auto& function : report.at("functions"))
    totals[function.at("name")] += function.at("total").get<uint64_t>();
  return totals;
}

void Recorder::await_samples(Process& recorder) const {
  recorder.await([&] {
    usleep(50'000);
    const Finished report =
        test::run({tool_, "report", "--format", "folded"}, {.folder = launch_.folder, .user = launch_.user});
    uint64_t samples = 0;
    for (const FoldedStack& stack : parse_folded(report.out)) samples += stack.count;
    return samples >= 50;
  });
}

}  // namespace unspool::test
