#include "report/page_browser.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace unspool::test {
namespace {

using nlohmann::json;

// Chromium reads commands from descriptor 3, and answers on 4.
std::vector<std::string> prepare_command(const TempFolder& folder) {
  for (const char* name : {"commands", "answers"}) {
    if (mkfifo((folder / name).c_str(), 0600) != 0) throw std::runtime_error("cannot make a pipe");
  }
  return {"sh", "-c",
          fmt::format(
              "exec chromium --headless --disable-gpu --disable-background-networking --disable-sync "
              "--disable-component-update --no-first-run --disable-quic --remote-debugging-pipe {} "
              "--disable-ipc-flooding-protection --user-data-dir=browser about:blank 3<commands 4>answers >log 2>&1",
              geteuid() == 0 ? "--no-sandbox" : "")};
}

}  // namespace

// `commands_` is open for reading too, so that writing never raises SIGPIPE.
Browser::Browser()
    : process_(prepare_command(folder_), {.folder = folder_.path(), .environment = {"HOME=" + folder_.path()}}),
      commands_(folder_ / "commands"),
      answers_(folder_ / "answers") {
  const json tab = call("Target.createTarget", {{"url", "about:blank"}})["targetId"];
  session_ = call("Target.attachToTarget", {{"targetId", tab}, {"flatten", true}})["sessionId"];
  call("Page.enable", json::object());
  call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
  call("Page.addScriptToEvaluateOnNewDocument", {{"source", contents_of(source_path("tests/report/page_driver.js"))}});
}

// If it were killed, Chromium would leave files in /tmp.
Browser::~Browser() {
  commands_ << R"({"id": 0, "method": "Browser.close"})" << '\0' << std::flush;
  answers_.ignore(std::numeric_limits<std::streamsize>::max());
}

void Browser::open(const std::string& url, int width, int density) {
  call("Emulation.setDeviceMetricsOverride",
       {{"width", width}, {"height", 800}, {"deviceScaleFactor", density}, {"mobile", false}});
  load("Page.navigate", {{"url", url}});
}

void Browser::reload() { load("Page.reload", json::object()); }

void Browser::set_time_zone(const std::string& zone) { call("Emulation.setTimezoneOverride", {{"timezoneId", zone}}); }

void Browser::prefer_scheme(const std::string& scheme) {
  evaluate({"user.watchScheme()"});
  call("Emulation.setEmulatedMedia", {{"features", {{{"name", "prefers-color-scheme"}, {"value", scheme}}}}});
  evaluate({"user.schemeChange"});
}

std::vector<std::string> Browser::evaluate(const std::vector<std::string>& expressions) {
  std::string actions;
  for (const std::string& expression : expressions) actions += fmt::format("async () => ({}),", expression);
  const json answer =
      call("Runtime.evaluate",
           {{"expression", "user.perform([" + actions + "])"}, {"awaitPromise", true}, {"returnByValue", true}});
  if (answer.contains("exceptionDetails")) throw std::runtime_error(answer.dump());
  return answer["result"]["value"];
}

void Browser::click(const std::string& selector) {
  json event = json::parse(evaluate({fmt::format("JSON.stringify(user.reach({}))", json(selector).dump())})[0]);
  event.update({{"button", "left"}, {"clickCount", 1}});
  for (const char* type : {"mousePressed", "mouseReleased"}) {
    event["type"] = type;
    call("Input.dispatchMouseEvent", event);
  }
  // A pointer left here would hover over whatever comes under it later.
  call("Input.dispatchMouseEvent", {{"type", "mouseMoved"}, {"x", 0}, {"y", 0}});
  evaluate({});
}

void Browser::type(const std::string& letters) {
  for (const char letter : letters) {
    const std::string key(1, letter);
    call("Input.dispatchKeyEvent", {{"type", "keyDown"}, {"key", key}, {"text", key}});
    call("Input.dispatchKeyEvent", {{"type", "keyUp"}, {"key", key}});
  }
  evaluate({});
}

void Browser::send(const std::string& method, const json& parameters) {
  json message = {{"id", ++last_id_}, {"method", method}, {"params", parameters}};
  if (!session_.empty()) message["sessionId"] = session_;
  commands_ << message.dump() << '\0' << std::flush;
}

json Browser::receive() {
  std::string text;
  if (!std::getline(answers_, text, '\0')) throw std::runtime_error("Chromium ended: " + contents_of(folder_ / "log"));
  json message = json::parse(text);
  if (message.contains("error") || message.value("method", "") == "Inspector.targetCrashed")
    throw std::runtime_error("Chromium said: " + text);
  return message;
}

json Browser::call(const std::string& method, const json& parameters) {
  send(method, parameters);
  for (;;) {
    const json message = receive();
    if (message.value("id", 0) == last_id_) return message["result"];
  }
}

// The tab's first, blank document may still report that it has loaded, but only before the next one begins.
void Browser::load(const std::string& method, const json& parameters) {
  send(method, parameters);
  for (bool has_begun = false;;) {
    const json message = receive();
    const std::string event = message.value("method", "");
    if (event == "Page.frameNavigated") has_begun |= message["params"]["frame"]["url"] != "about:blank";
    if (event == "Page.loadEventFired" && has_begun) break;
  }
  evaluate({});
}

}  // namespace unspool::test
