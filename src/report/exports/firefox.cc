// The Firefox Profiler's "processed" format, version 60, which the viewer upgrades as it loads. Unlike the Gecko format
// it gives samples a weight, and its threads share one table of stacks. A function is a name.

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "profile/query/declarations.h"
#include "profile/query/waits.h"
#include "report/exports/exports.h"
#include "report/exports/firefox_tables.h"
#include "report/exports/json.h"
#include "report/exports/json_stream.h"
#include "report/exports/samples.h"
#include "report/exports/source_lines.h"
#include "support/clock.h"
#include "support/text.h"

namespace unspool::report {
namespace {

using profile::no_id;
using Id = JsonStream::Id;
using Milliseconds = JsonStream::Milliseconds;

struct CategoryStyle {
  const char* name;
  const char* colour;
};

// By FirefoxTables::Category.
constexpr CategoryStyle categories[] = {{"Other", "grey"},      {"User", "yellow"},       {"Kernel", "orange"},
                                        {"Generated", "green"}, {"Off-CPU", "lightblue"}, {"Guessed", "purple"},
                                        {"Incomplete", "red"}};

class FirefoxWriter {
 public:
  FirefoxWriter(const profile::Profile& profile, std::FILE* out)
      : profile_(profile),
        names_(profile),
        tables_(profile, names_),
        json_(out),
        period_ns_(period_ns(profile.run)) {}

  void write() {
    json_ << "{";
    write_meta();
    write_libraries();
    write_threads();
    const std::vector<profile::Declaration> declarations = profile::find_declarations(profile_, names_);
    json_ << "\"shared\":{";
    write_stacks();
    write_frames(declarations);
    write_functions(declarations);
    write_modules_and_files();
    json_.array("stringArray", strings_, json_string) << "}}\n";
  }

 private:
  void write_meta() {
    const profile::Run& run = profile_.run;
    json_ << R"("meta":{"version":32,"preprocessedProfileVersion":60,"processType":0,"stackwalk":1,)"
          << R"("symbolicated":true,"symbolicationNotSupported":true,"usesOnlyOneStackType":true,)"
          << R"("sourceCodeIsNotOnSearchfox":true,"markerSchema":[],"importedFrom":"unspool","product":)"
          << json_string(run.target) << ",\"interval\":" << Milliseconds{period_ns_ != 0 ? period_ns_ : millisecond}
          << ",\"startTime\":" << Milliseconds{run.start_unix_ns} << ",";
    if (period_ns_ != 0) json_ << R"("sampleUnits":{"time":"ms","eventDelay":"ms","threadCPUDelta":"µs"},)";
    json_.array("categories", categories, [](const CategoryStyle& style) {
      return fmt::format(R"({{"name":"{}","color":"{}","subcategories":["Other"]}})", style.name, style.colour);
    }) << "},\n";
  }

  void write_libraries() {
    json_.array("libs", profile_.modules, [](const profile::Module& module) {
      return fmt::format(R"({{"name":{0},"debugName":{0},"path":{1},"debugPath":{1},"codeId":{2},"breakpadId":"",)"
                         R"("arch":""}})",
                         json_string(base_name(module.path)), json_string(module.path), json_string(module.build_id));
    }) << ",\n";
  }

  void write_threads() {
    const std::vector<std::vector<uint32_t>> samples = samples_by_thread(profile_);
    std::vector<std::vector<const profile::Call*>> calls(samples.size());
    for (const profile::Call& call : profile_.calls) calls[profile_.samples[call.sample].thread].push_back(&call);

    // A process goes by the last name of its first thread.
    std::unordered_map<uint32_t, profile::ThreadId> leaders;
    for (profile::ThreadId id = 0; id < samples.size(); ++id) {
      const profile::Thread& thread = profile_.threads[id];
      if (!samples[id].empty() && (thread.pid == thread.tid || !leaders.contains(thread.pid))) leaders[thread.pid] = id;
    }

    json_ << "\"threads\":[";
    std::string_view separator = "\n";
    for (profile::ThreadId id = 0; id < samples.size(); ++id) {
      if (samples[id].empty()) continue;
      const profile::Thread& thread = profile_.threads[id];
      const profile::ThreadId leader = leaders[thread.pid];
      json_ << std::exchange(separator, ",\n") << R"({"name":)" << thread_name(id) << R"(,"processName":)"
            << thread_name(leader) << R"(,"pid":")" << thread.pid << R"(","tid":)" << thread.tid
            << R"(,"isMainThread":)" << (id == leader && thread.pid == thread.tid ? "true" : "false")
            << R"(,"processType":"default","processStartupTime":0,"processShutdownTime":null,"registerTime":0,)"
            << R"("unregisterTime":null,"pausedRanges":[],)";
      write_markers(calls[id]);
      write_samples(samples[id]);
      json_ << "}";
    }
    json_ << "],\n";
  }

  std::string thread_name(profile::ThreadId id) { return json_string(names_[names_.of_thread(id)].text); }

  // A traced call is an interval, or an instant if it did not return.
  void write_markers(const std::vector<const profile::Call*>& calls) {
    using Call = const profile::Call*;
    const auto start_ns = [&](Call call) { return profile_.samples[call->sample].time_ns; };
    begin_table("markers", calls);
    column("name", calls, [&](Call call) { return string(profile_.run.trace->functions[call->function].name); });
    column("startTime", calls, [&](Call call) { return Milliseconds{start_ns(call)}; });
    column("endTime", calls, [&](Call call) { return Milliseconds{start_ns(call) + call->duration_ns.value_or(0)}; });
    column("phase", calls, [](Call call) { return call->duration_ns ? "1" : "0"; });
    constant("category", calls, "0");
    constant("data", calls, "null");
    json_ << "},";
  }

  void write_samples(const std::vector<uint32_t>& ids) {
    // A thread's samples lie far apart, and each column would fetch them again.
    std::vector<profile::Sample> samples(ids.size());
    std::ranges::transform(ids, samples.begin(), [&](uint32_t id) { return profile_.samples[id]; });
    begin_table("samples", samples);
    column("stack", samples, [&](const profile::Sample& sample) { return Id{tables_.stack_of(sample)}; });
    column("time", samples, [](const profile::Sample& sample) { return Milliseconds{sample.time_ns}; });
    column("weight", samples, [](const profile::Sample& sample) { return sample.count; });
    if (period_ns_ != 0) {
      column("threadCPUDelta", samples, [&](const profile::Sample& sample) {
        return profile::is_off_cpu(profile_, sample.stack) ? 0 : sample.count * period_ns_ / 1000;
      });
    }
    json_ << R"(,"weightType":"samples"})";
  }

  void write_stacks() {
    begin_table("stackTable", tables_.stacks());
    column("prefix", tables_.stacks(), [](const FirefoxTables::Stack& stack) { return Id{stack.prefix}; });
    column("frame", tables_.stacks(), [](const FirefoxTables::Stack& stack) { return stack.frame; });
    json_ << "},\n";
  }

  void write_frames(const std::vector<profile::Declaration>& declarations) {
    using Frame = FirefoxTables::Frame;
    const std::vector<Frame>& frames = tables_.frames();
    std::vector<profile::NameId> symbols;
    std::vector<uint32_t> symbol_of(names_.all().size(), no_id);
    begin_table("frameTable", frames);
    column("func", frames, [](const Frame& frame) { return frame.source.name; });
    column("category", frames, [](const Frame& frame) { return frame.category; });
    column("inlineDepth", frames, [](const Frame& frame) { return frame.inline_depth; });
    column("nativeSymbol", frames, [&](const Frame& frame) {
      if (frame.category == FirefoxTables::incomplete) return Id{no_id};
      if (symbol_of[frame.called] == no_id) {
        symbol_of[frame.called] = static_cast<uint32_t>(symbols.size());
        symbols.push_back(frame.called);
      }
      return Id{symbol_of[frame.called]};
    });
    // The viewer looks for a line in its function's file.
    column("line", frames, [&](const Frame& frame) {
      const profile::FileId file = declarations[frame.source.name].file;
      const bool is_known = file != no_id && file == frame.source.file && frame.source.line != 0;
      return Id{is_known ? frame.source.line : no_id};
    });
    constant("address", frames, "-1");
    constant("subcategory", frames, "0");
    constant("innerWindowID", frames, "0");
    constant("column", frames, "null");
    json_ << "},\n";

    begin_table("nativeSymbols", symbols);
    column("name", symbols, [&](profile::NameId name) { return string(names_[name].text); });
    column("libIndex", symbols, [&](profile::NameId name) { return names_[name].module; });
    constant("address", symbols, "0");
    constant("functionSize", symbols, "null");
    json_ << "},\n";
  }

  void write_functions(const std::vector<profile::Declaration>& declarations) {
    const std::vector<profile::FrameName>& names = names_.all();
    begin_table("funcTable", names);
    column("name", names, [&](const profile::FrameName& name) { return string(name.text); });
    column("resource", names,
           [](const profile::FrameName& name) { return name.module == no_id ? "-1" : std::to_string(name.module); });
    column("source", declarations, [](const profile::Declaration& place) { return Id{place.file}; });
    column("lineNumber", declarations,
           [](const profile::Declaration& place) { return Id{place.line != 0 ? place.line : no_id}; });
    constant("columnNumber", names, "null");
    constant("isJS", names, "false");
    constant("relevantForJS", names, "false");
    json_ << "},\n";
  }

  void write_modules_and_files() {
    const std::vector<profile::Module>& modules = profile_.modules;
    begin_table("resourceTable", modules);
    column("lib", modules, [&](const profile::Module& module) { return &module - modules.data(); });
    column("name", modules, [&](const profile::Module& module) { return string(base_name(module.path)); });
    constant("type", modules, "1");  // a library
    constant("host", modules, "null");
    json_ << "},\n";

    begin_table("sources", profile_.files);
    column("filename", profile_.files, [&](const std::string& path) { return string(path); });
    constant("id", profile_.files, "null");
    json_ << "},\n";
  }

  void begin_table(std::string_view name, const auto& rows) {
    json_ << "\"" << name << "\":{\"length\":" << rows.size();
  }
  void column(std::string_view name, const auto& rows, auto value_of) { (json_ << ",").array(name, rows, value_of); }
  void constant(std::string_view name, const auto& rows, std::string_view value) {
    column(name, rows, [&](const auto&) { return value; });
  }

  // The text must outlast the writing, so no name may be made after a name's name has come here.
  uint64_t string(std::string_view text) {
    const auto [entry, is_new] = string_ids_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  const profile::Profile& profile_;
  profile::FrameNames names_;
  FirefoxTables tables_;
  JsonStream json_;
  uint64_t period_ns_;
  std::vector<std::string_view> strings_;
  std::unordered_map<std::string_view, uint64_t> string_ids_;
};

}  // namespace

void print_firefox(const profile::Profile& profile, std::FILE* out) { FirefoxWriter(profile, out).write(); }

}  // namespace unspool::report
