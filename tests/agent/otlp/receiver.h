#pragma once

// mock.py and decoder.py, for the tests.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {

using Json = nlohmann::json;
using StackCounts = std::map<std::string, uint64_t>;

// Throws if a message breaks a rule of the protocol.
inline Json decode_otlp(std::vector<std::string> paths) {
  paths.insert(paths.begin(), {"python3", "-B", source_path("tests/agent/otlp/decoder.py")});
  return Json::parse(output_of(paths));
}

// As in "executable;outer;inner".
inline StackCounts stacks_of(const Json& samples, const std::string& type = "samples/count") {
  StackCounts counts;
  for (const Json& sample : samples) {
    if (sample.at("type") != type) continue;
    std::string path = sample.at("resource").value("process.executable.name", "");
    for (const Json& frame : sample.at("frames")) path += ";" + frame.at("name").get<std::string>();
    counts[path] += sample.at("value").get<uint64_t>();
  }
  return counts;
}

inline uint64_t sum_of(const StackCounts& counts) {
  uint64_t sum = 0;
  for (const auto& [stack, count] : counts) sum += count;
  return sum;
}

inline std::string http_answer(int status, const std::string& body = "", const std::string& headers = "") {
  return fmt::format("HTTP/1.1 {} \r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(),
                     headers, body);
}

// A short google.rpc.Status, or the inside of a partial success.
inline std::string number_and_text(char number, const std::string& text) {
  return std::string{'\x08', number, '\x12', static_cast<char>(text.size())} + text;
}

inline std::string partial_success(char rejected, const std::string& text) {
  const std::string inside = number_and_text(rejected, text);
  return http_answer(200, std::string{'\x0a', static_cast<char>(inside.size())} + inside);
}

class MockReceiver {
 public:
  explicit MockReceiver(const std::string& pem = "") : process_(command(pem), {.folder = folder_.path()}) {
    answer_all(http_answer(200));
    process_.await([&] { return std::filesystem::exists(folder_ / "url"); });
  }

  std::string url() const { return contents_of(folder_ / "url"); }

  void answer(size_t request, const std::string& bytes) const {
    folder_.write(fmt::format("{}.answer", request), bytes);
  }
  void answer_all(const std::string& bytes) const {
    std::filesystem::rename(folder_.write("next", bytes), folder_ / "answer");
  }

  size_t requests() const {
    size_t count = 0;
    while (std::filesystem::exists(body_path(count))) ++count;
    return count;
  }

  std::string head(size_t request) const { return contents_of(folder_ / fmt::format("{}.head", request)); }
  std::string body(size_t request) const { return contents_of(body_path(request)); }

  // Of the requests from `first` on.
  Json samples(size_t first = 0) const {
    std::vector<std::string> paths;
    for (const size_t end = requests(); first < end; ++first) paths.push_back(body_path(first));
    return decode_otlp(paths);
  }

 private:
  static std::vector<std::string> command(const std::string& pem) {
    std::vector<std::string> words = {"python3", "-B", source_path("tests/agent/otlp/mock.py")};
    if (!pem.empty()) words.push_back(pem);
    return words;
  }

  std::string body_path(size_t request) const { return folder_ / fmt::format("{}.body", request); }

  TempFolder folder_;
  Process process_;
};

}  // namespace unspool::test
