#pragma once

#include <fstream>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {

// Headless Chromium, driven through its DevTools protocol over two pipes. Pages have
// the helpers of page_driver.js. Each call returns once the page has been drawn again.
class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  void open(const std::string& url, int width, int density);  // of another document than the last
  void reload();
  void set_time_zone(const std::string& zone);
  void prefer_scheme(const std::string& scheme);  // other than the present one, which at first is "light"

  // The values of JavaScript expressions, as text. Nothing is drawn between them unless they await.
  std::vector<std::string> evaluate(const std::vector<std::string>& expressions);

  // These go through the browser's own handling of input.
  void click(const std::string& selector);
  void type(const std::string& letters);

 private:
  void send(const std::string& method, const nlohmann::json& parameters);
  nlohmann::json receive();
  nlohmann::json call(const std::string& method, const nlohmann::json& parameters);
  void load(const std::string& method, const nlohmann::json& parameters);

  TempFolder folder_;
  Process process_;
  std::fstream commands_;
  std::ifstream answers_;
  int last_id_ = 0;
  std::string session_;
};

}  // namespace unspool::test
