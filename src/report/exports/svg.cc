// A flame graph that needs no script: each box has a title, which viewers show on hover. With a base there are two
// graphs, since a path that is gone has no width in the first.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "profile/query/call_totals.h"
#include "profile/query/rates.h"
#include "profile/query/runtime_frames.h"
#include "profile/query/scale.h"
#include "profile/query/trust.h"
#include "report/formats.h"
#include "report/text/share_columns.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::report {
namespace {

// In pixels.
constexpr double page_width = 1200;
constexpr double margin = 10;
constexpr double graph_width = page_width - 2 * margin;
constexpr double narrowest_box = 0.2;
constexpr double letter_width = 6.7;
constexpr uint32_t row_height = 17;
constexpr uint32_t heading_height = 50;  // with no note
constexpr uint32_t note_height = 15;

constexpr std::string_view style = R"svg(<style>
text { font: 11px "DejaVu Sans Mono", Menlo, monospace; fill: #1b1b1b; pointer-events: none }
.heading { font-size: 14px; font-weight: bold }
.note { fill: #555; pointer-events: auto }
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
constexpr Colour mint = {85, 210, 175};
constexpr Colour pink = {235, 150, 205};
constexpr Colour cyan = {95, 205, 230};
constexpr std::array<Colour, 4> warm = {{{250, 160, 75}, {245, 195, 70}, {248, 145, 100}, {232, 180, 105}}};

struct Box {
  uint32_t node = 0;
  uint32_t depth = 0;
  double x = 0;
  double width = 0;
};

class SvgWriter {
 public:
  SvgWriter(const Profile& profile, std::FILE* out)
      : profile_(profile),
        out_(out),
        trust_(measure_trust(profile, profile.samples)),
        names_(profile),
        tree_(add_up_calls(profile, names_, &details_)),
        weights_(tree_, &CallNode::self),
        base_(tree_, &CallNode::base_self),
        off_cpu_(tree_, [this](const CallNode& node) { return is_wait(node) ? node.self : 0; }),
        scale_(Scale::of(profile)),
        base_scale_(Scale::of_base(profile)) {}

  void write() {
    const std::vector<Box> boxes = lay_out(weights_);
    const std::vector<Box> base_boxes = lay_out(base_);
    const uint32_t base_top = height_of(profile_.run) + height_of(boxes);
    const uint32_t base_height = profile_.base ? height_of(profile_.base->run) + height_of(base_boxes) : 0;
    put(out_, fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                          "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" "
                          "viewBox=\"0 0 {0} {1}\">\n{2}",
                          page_width, base_top + base_height, style));
    write_heading(0, profile_.run.target, overview(), profile_.run.notes);
    for (const Box& box : boxes) write_box(box, height_of(profile_.run), /*is_base=*/false);
    if (profile_.base) {
      const Run& base = profile_.base->run;
      write_heading(
          base_top, "Base: " + base.target,
          fmt::format("{}{}. Red has a greater {} than in the base, and blue a smaller; grey is within sampling noise.",
                      amount_of(base_scale_, base, base_[0]), compares_rates(profile_) ? ", as scaled" : "",
                      profile_.base->comparison == Comparison::shares ? "share"
                                                                      : (compares_rates(profile_) ? "rate" : "amount")),
          base.notes);
      for (const Box& box : base_boxes) write_box(box, base_top + height_of(base), /*is_base=*/true);
    }
    put(out_, "</svg>\n");
  }

 private:
  std::vector<Box> lay_out(const SubtreeSums& counts) const {
    std::vector<Box> boxes;
    if (counts[0] > 0) boxes.push_back({0, 0, margin, graph_width});
    for (size_t i = 0; i < boxes.size(); ++i) {
      const Box parent = boxes[i];
      double x = parent.x;
      for (uint32_t id = parent.node + 1; id < parent.node + tree_[parent.node].size; id += tree_[id].size) {
        const double width = graph_width * share(counts[id], counts[0]);
        if (width >= narrowest_box) boxes.push_back({id, parent.depth + 1, x, width});
        x += width;
      }
    }
    return boxes;
  }

  static uint32_t height_of(const std::vector<Box>& boxes) {
    return row_height * (boxes.empty() ? 0 : boxes.back().depth + 2);
  }

  static uint32_t height_of(const Run& run) {
    return heading_height + note_height * static_cast<uint32_t>(run.notes.size());
  }

  std::string overview() const {
    std::string text = count_of(trust_.samples, profile_.run.main_event().sample_noun());
    if (trust_.samples > 0) text += fmt::format(", {} with a complete stack", percent(trust_.complete, trust_.samples));
    if (off_cpu_[0] > 0) text += fmt::format(", {} off the CPU", percent(off_cpu_[0], weights_[0]));
    if (profile_.run.lost > 0) text += fmt::format("; {} lost", with_commas(profile_.run.lost));
    return text + (trust_.guessed.samples > 0 ? ". Hatched frames were guessed by frame pointer." : ".");
  }

  void write_heading(uint32_t top, const std::string& heading, const std::string& overview,
                     const std::vector<std::string>& notes) {
    put(out_,
        fmt::format("<text class=\"heading\" x=\"{0}\" y=\"{1}\">{2}</text>\n"
                    "<text class=\"note\" x=\"{0}\" y=\"{3}\">{4}</text>\n",
                    margin, top + 22, xml_text(fitted(printable(heading), graph_width * 11 / 14)), top + 40, overview));
    for (uint32_t y = top + 40; const std::string& note : notes) {
      y += note_height;
      const std::string text = printable(note);
      put(out_, fmt::format("<text class=\"note\" x=\"{}\" y=\"{}\">{}<title>{}</title></text>\n", margin, y,
                            xml_text(fitted(text, graph_width)), xml_text(text)));
    }
  }

  void write_box(const Box& box, uint32_t top, bool is_base) {
    const CallNode& node = tree_[box.node];
    const uint32_t y = top + box.depth * row_height;
    const auto rectangle = [&](double width, std::string_view fill) {
      return fmt::format(R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}"/>)", box.x, y, width,
                         row_height - 1, fill);
    };
    std::string text = "<g><title>" + xml_text(title(box.node)) + "</title>" + rectangle(box.width, fill(box.node));
    if (node.is_guessed && !is_base) {
      const uint64_t guessed = details_.weight_found_by(Method::frame_pointer, box.node);
      text += rectangle(box.width * share(guessed, weights_[box.node]), "url(#guessed)");
    }
    if (const std::string name = fitted(name_of(node), box.width - 6); !name.empty()) {
      text += fmt::format(R"(<text x="{:.2f}" y="{}">{}</text>)", box.x + 3, y + 12, xml_text(name));
    }
    put(out_, text + "</g>\n");
  }

  Counts counts_of(uint32_t id) const { return {{.total = weights_[id]}, {.total = base_[id]}}; }

  // As in "41 samples, 41.0 ms".
  static std::string amount_of(const Scale& scale, const Run& run, uint64_t weight) {
    return scale.step == 1 ? scale.text(weight)
                           : fmt::format("{}, {}", scale.text(weight), weight_text(weight, run.main_event().unit));
  }

  std::string title(uint32_t id) const {
    const CallNode& node = tree_[id];
    const auto amount = [](const Scale& scale, const Run& run, uint64_t part, uint64_t whole) {
      return part == 0 ? scale.text(0) : fmt::format("{}, {}", amount_of(scale, run, part), percent(part, whole));
    };
    std::string text = fmt::format("{} ({})", name_of(node), amount(scale_, profile_.run, weights_[id], weights_[0]));
    if (profile_.base) {
      text += (compares_rates(profile_) ? "\nbase, scaled: " : "\nbase: ") +
              amount(base_scale_, profile_.base->run, base_[id], base_[0]);
      if (const std::string change = columns_.change_text(counts_of(id), &Tally::total); !change.empty())
        text += "\nchange: " + change + (change.starts_with('~') ? ", within sampling noise" : "");
    }
    if (module_of(node) != nullptr) text += "\nin " + names_.origin_of(node.name);
    if (!details_.time_ns.empty() && details_.time_ns[id] > 0)
      text += "\ntime in calls: " + short_time(details_.time_ns[id]);
    if (off_cpu_[id] > 0) text += "\noff the CPU: " + short_time(off_cpu_[id]);
    const uint64_t derived = details_.weight_found_by(Method::code, id);
    const uint64_t guessed = details_.weight_found_by(Method::frame_pointer, id);
    if (derived > 0) text += "\nderived from code: " + scale_.text(derived);
    if (guessed > 0) text += "\nguessed by frame pointer: " + scale_.text(guessed);
    return text;
  }

  std::string fill(uint32_t id) const {
    if (profile_.base) {
      const Counts counts = counts_of(id);
      const double change = shares_.change(counts, &Tally::total) / shares_.largest(counts, &Tally::total);
      if (std::abs(change) < 0.02 || shares_.is_noise(counts, &Tally::total)) return grey.with_white(0.5);
      return (change > 0 ? red : blue).with_white(0.85 * (1 - std::abs(change)));
    }
    const CallNode& node = tree_[id];
    if (id != 0 && names_[node.name].role == FrameName::Role::incomplete) return red.with_white(0);
    const Module* module = module_of(node);
    if (module == nullptr) return grey.with_white(0);
    return colour_of(names_[node.name].kind, *module).with_white(hash_of(name_of(node)) % 8 * 0.05);
  }

  static Colour colour_of(FrameKind kind, const Module& module) {
    switch (kind) {
      case FrameKind::native: return warm[hash_of(base_name(module.path)) % warm.size()];
      case FrameKind::kernel: return blue;
      case FrameKind::wait: return violet;
      case FrameKind::python: return mint;
      case FrameKind::java: return pink;
      case FrameKind::javascript: return cyan;
      case FrameKind::marker: return is_unread(module) ? red : grey;
      default: return green;
    }
  }

  std::string_view name_of(const CallNode& node) const {
    return node.name == no_id ? std::string_view("all") : names_[node.name].text;
  }

  const Module* module_of(const CallNode& node) const {
    const bool has_module = node.name != no_id && names_[node.name].module != no_id;
    return has_module ? &profile_.modules[names_[node.name].module] : nullptr;
  }

  bool is_wait(const CallNode& node) const { return node.self > 0 && names_[node.name].kind == FrameKind::wait; }

  const Profile& profile_;
  std::FILE* out_;
  Trust trust_;  // measured before the tree takes its memory
  FrameNames names_;
  CallDetails details_;
  std::vector<CallNode> tree_;
  SubtreeSums weights_;
  SubtreeSums base_;
  SubtreeSums off_cpu_;
  Scale scale_;
  Scale base_scale_;
  ShareColumns columns_{profile_};
  const Shares& shares_ = columns_.shares();
};

}  // namespace

void print_svg(const Profile& profile, std::FILE* out) { SvgWriter(profile, out).write(); }

}  // namespace unspool::report
