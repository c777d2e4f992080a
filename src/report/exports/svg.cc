// A flame graph that needs no script: each box has a title, which viewers show on hover. With a base there are two
// graphs, since a path that is gone has no width in the first.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "report/call_tree.h"
#include "report/exports/exports.h"
#include "report/exports/samples.h"
#include "report/numbers.h"
#include "report/output.h"
#include "report/trust.h"
#include "support/text.h"

namespace unspool::report {
namespace {

using profile::no_id;

// In pixels.
constexpr double page_width = 1200;
constexpr double margin = 10;
constexpr double graph_width = page_width - 2 * margin;
constexpr double narrowest_box = 0.2;
constexpr double letter_width = 6.7;
constexpr uint32_t row_height = 17;
constexpr uint32_t heading_height = 50;

constexpr std::string_view style = R"svg(<style>
text { font: 11px "DejaVu Sans Mono", Menlo, monospace; fill: #1b1b1b; pointer-events: none }
.heading { font-size: 14px; font-weight: bold }
.note { fill: #555 }
g rect { stroke: #fff; stroke-width: 0.4 }
g:hover rect { stroke: #000 }
</style>
<pattern id="guessed" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
<path d="M1 0V6" stroke="#000" stroke-opacity="0.3" stroke-width="2"/></pattern>
<rect width="100%" height="100%" fill="#fff"/>
)svg";

// `text` must be printable. XML forbids the two noncharacters even so.
std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    switch (byte) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      default: escaped += byte;
    }
    if (escaped.ends_with("\xef\xbf\xbe")) escaped.replace(escaped.size() - 3, 3, R"(\xef\xbf\xbe)");
    if (escaped.ends_with("\xef\xbf\xbf")) escaped.replace(escaped.size() - 3, 3, R"(\xef\xbf\xbf)");
  }
  return escaped;
}

// As much of the text as fits, cut between characters.
std::string fitted(std::string_view text, double width) {
  if (width < 3 * letter_width) return "";
  const auto room = static_cast<size_t>(width / letter_width);
  size_t letters = 0;
  size_t cut = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xc0) == 0x80) continue;
    if (++letters == room) cut = i;
    if (letters > room) return std::string(text.substr(0, cut)) + "…";
  }
  return std::string(text);
}

uint32_t hash_of(std::string_view text) {
  uint32_t hash = 0;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x01000193;
  return hash >> 8;
}

struct Colour {
  uint32_t red = 0;
  uint32_t green = 0;
  uint32_t blue = 0;

  std::string with_white(double share) const {
    const auto mixed = [&](uint32_t part) { return std::lround(part + (255 - part) * share); };
    return fmt::format("#{:02x}{:02x}{:02x}", mixed(red), mixed(green), mixed(blue));
  }
};

constexpr Colour grey = {205, 205, 210};
constexpr Colour red = {240, 95, 85};
constexpr Colour blue = {100, 155, 240};
constexpr Colour green = {115, 200, 120};
constexpr Colour violet = {185, 160, 230};
constexpr std::array<Colour, 4> warm = {{{250, 160, 75}, {245, 195, 70}, {248, 145, 100}, {232, 180, 105}}};

double share(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

// Of a node and all below it.
struct Totals {
  uint64_t samples = 0;
  uint64_t base = 0;
  uint64_t off_cpu = 0;
  uint64_t time_ns = 0;
};

struct Box {
  uint32_t node = 0;
  uint32_t depth = 0;
  double x = 0;
  double width = 0;
};

class SvgWriter {
 public:
  SvgWriter(const profile::Profile& profile, std::FILE* out)
      : profile_(profile),
        out_(out),
        labels_(profile),
        tree_(build_call_tree(profile, labels_)),
        totals_(tree_.size()),
        noun_(profile.run.trace ? "call" : "sample") {
    for (size_t id = tree_.size(); id-- > 0;) {
      const CallNode& node = tree_[id];
      Totals& totals = totals_[id];
      totals.samples += node.self;
      totals.base += node.base_self;
      totals.time_ns += node.self_ns;
      if (id == 0) break;
      if (const profile::Module* module = module_of(node); module != nullptr && is_off_cpu(*module)) {
        totals.off_cpu = totals.samples;
      }
      Totals& parent = totals_[node.parent];
      parent = {parent.samples + totals.samples, parent.base + totals.base, parent.off_cpu + totals.off_cpu,
                parent.time_ns + totals.time_ns};
    }
  }

  void write() {
    const std::vector<Box> boxes = lay_out(&Totals::samples);
    const std::vector<Box> base_boxes = lay_out(&Totals::base);
    const uint32_t base_top = height_of(boxes);
    put(out_, fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
                          "viewBox=\"0 0 {0} {1}\">\n{2}",
                          page_width, base_top + (profile_.base ? height_of(base_boxes) : 0), style));
    write_heading(0, profile_.run.target, overview());
    for (const Box& box : boxes) write_box(box, 0, /*is_base=*/false);
    if (profile_.base) {
      write_heading(
          base_top, "Base: " + profile_.base->run.target,
          count_of(totals_[0].base, noun_) + ". Red has a greater share than in the base, and blue a smaller.");
      for (const Box& box : base_boxes) write_box(box, base_top, /*is_base=*/true);
    }
    put(out_, "</svg>\n");
  }

 private:
  std::vector<Box> lay_out(uint64_t Totals::* count) const {
    std::vector<Box> boxes;
    if (totals_[0].*count > 0) boxes.push_back({0, 0, margin, graph_width});
    for (size_t i = 0; i < boxes.size(); ++i) {
      const Box parent = boxes[i];
      double x = parent.x;
      for (uint32_t id = parent.node + 1; id < parent.node + tree_[parent.node].size; id += tree_[id].size) {
        const double width = graph_width * share(totals_[id].*count, totals_[0].*count);
        if (width >= narrowest_box) boxes.push_back({id, parent.depth + 1, x, width});
        x += width;
      }
    }
    return boxes;
  }

  static uint32_t height_of(const std::vector<Box>& boxes) {
    return heading_height + row_height * (boxes.empty() ? 0 : boxes.back().depth + 2);
  }

  std::string overview() const {
    const Trust trust = measure_trust(profile_, profile_.samples);
    std::string text = count_of(trust.samples, noun_);
    if (trust.samples > 0) text += fmt::format(", {} with a complete stack", percent(trust.complete, trust.samples));
    if (totals_[0].off_cpu > 0) text += fmt::format(", {} off the CPU", percent(totals_[0].off_cpu, trust.samples));
    if (profile_.run.lost > 0) text += fmt::format("; {} lost", with_commas(profile_.run.lost));
    return text + (trust.guessed.samples > 0 ? ". Hatched frames were guessed by frame pointer." : ".");
  }

  void write_heading(uint32_t top, const std::string& heading, const std::string& note) {
    put(out_,
        fmt::format("<text class=\"heading\" x=\"{0}\" y=\"{1}\">{2}</text>\n"
                    "<text class=\"note\" x=\"{0}\" y=\"{3}\">{4}</text>\n",
                    margin, top + 22, xml_text(fitted(printable(heading), graph_width * 11 / 14)), top + 40, note));
  }

  void write_box(const Box& box, uint32_t top, bool is_base) {
    const CallNode& node = tree_[box.node];
    const uint32_t y = top + heading_height + box.depth * row_height;
    const auto rectangle = [&](double width, std::string_view fill) {
      return fmt::format(R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}"/>)", box.x, y, width,
                         row_height - 1, fill);
    };
    std::string text = "<g><title>" + xml_text(title(box.node)) + "</title>" + rectangle(box.width, fill(box.node));
    if (node.guessed > 0 && !is_base) {
      text += rectangle(box.width * share(node.guessed, totals_[box.node].samples), "url(#guessed)");
    }
    if (const std::string name = fitted(name_of(node), box.width - 6); !name.empty()) {
      text += fmt::format(R"(<text x="{:.2f}" y="{}">{}</text>)", box.x + 3, y + 12, xml_text(name));
    }
    put(out_, text + "</g>\n");
  }

  std::string title(uint32_t id) const {
    const CallNode& node = tree_[id];
    const Totals& totals = totals_[id];
    const auto amount = [&](uint64_t part, uint64_t whole) {
      return part == 0 ? count_of(0, noun_) : fmt::format("{}, {}", count_of(part, noun_), percent(part, whole));
    };
    std::string text = fmt::format("{} ({})", name_of(node), amount(totals.samples, totals_[0].samples));
    if (profile_.base) text += "\nbase: " + amount(totals.base, totals_[0].base);
    if (const profile::Module* module = module_of(node)) text += "\nin " + printable(base_name(module->path));
    if (totals.time_ns > 0) text += "\ntime in calls: " + short_time(totals.time_ns);
    if (totals.off_cpu > 0) text += "\noff the CPU: " + with_commas(totals.off_cpu);
    if (node.derived > 0) text += "\nderived from code: " + with_commas(node.derived);
    if (node.guessed > 0) text += "\nguessed by frame pointer: " + with_commas(node.guessed);
    return text;
  }

  std::string fill(uint32_t id) const {
    if (profile_.base) {
      const double now = share(totals_[id].samples, totals_[0].samples);
      const double before = share(totals_[id].base, totals_[0].base);
      const double change = (now - before) / std::max(now, before);
      if (std::abs(change) < 0.02) return grey.with_white(0.5);
      return (change > 0 ? red : blue).with_white(0.85 * (1 - std::abs(change)));
    }
    const CallNode& node = tree_[id];
    if (id != 0 && labels_[node.label].kind == Label::Kind::incomplete) return red.with_white(0);
    const profile::Module* module = module_of(node);
    if (module == nullptr) return grey.with_white(0);
    return colour_of(*module).with_white(hash_of(name_of(node)) % 8 * 0.05);
  }

  static Colour colour_of(const profile::Module& module) {
    if (is_off_cpu(module)) return violet;
    if (module.kind == profile::ModuleKind::kernel) return blue;
    if (module.kind == profile::ModuleKind::anonymous) return module.path == "[jit]" ? green : grey;
    return warm[hash_of(base_name(module.path)) % warm.size()];
  }

  std::string_view name_of(const CallNode& node) const {
    return node.label == no_id ? std::string_view("all") : labels_[node.label].name;
  }

  const profile::Module* module_of(const CallNode& node) const {
    const bool has_module = node.label != no_id && labels_[node.label].module != no_id;
    return has_module ? &profile_.modules[labels_[node.label].module] : nullptr;
  }

  const profile::Profile& profile_;
  std::FILE* out_;
  Labels labels_;
  std::vector<CallNode> tree_;
  std::vector<Totals> totals_;  // by node
  std::string_view noun_;
};

}  // namespace

void print_svg(const profile::Profile& profile, std::FILE* out) { SvgWriter(profile, out).write(); }

}  // namespace unspool::report
