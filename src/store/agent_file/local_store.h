#pragma once

#include <optional>
#include <set>
#include <string>

#include "store/fleet/store.h"
#include "store/sqlite/database.h"
#include "support/file.h"
#include "support/warning.h"

namespace unspool::store {

// An agent's SQLite file. Each window is one row, with the compressed rows that it added. Windows rely on earlier ones
// of their chapter and on no others, so the oldest chapter can be dropped.
class LocalStore final : public Store {
 public:
  // Held by the one agent that writes to a store, for longer than any connection of its process.
  class Claim {
   public:
    // Makes the store if there is none, and upgrades an old one. Throws Failure if the file is something else, or
    // another agent's.
    explicit Claim(const std::string& path);

   private:
    Descriptor file_;
  };

  // Throws Failure for a file that cannot be read, or a store that is too new. Call it before any connection is open.
  static bool is_store(const std::string& path);

  LocalStore(const std::string& path, Database::Access access, Warn warn);

  std::string name() const override { return path_; }
  Totals add_up(const Query& query) override;
  std::vector<Holding> list(const Query& query) override;
  std::vector<UnfinishedModule> unfinished_modules() override;
  std::vector<FrameRow> frames_below(uint64_t module, Level level) override;
  void add_names(const std::vector<FrameRow>& frames) override;

  struct Limits {
    uint64_t bytes = 0;
    uint32_t oldest_time = 0;
  };

  struct Dropped {
    uint64_t windows = 0;  // that had not been shipped
    uint64_t samples = 0;
    bool for_room = false;
  };

  // Drops old chapters to keep within the limits, but never the window's own. Gives the bytes that the window
  // takes: none, if it has no samples.
  uint64_t append(const Rows& window, bool starts_chapter, const Limits& limits, Dropped& dropped);

  // Each protocol, such as "clickhouse", has one destination. All that the store holds is then to be shipped there,
  // unless it was the destination before too. Only those set on this connection count for what append() drops;
  // others keep their place, and a warning says what they have missed once they are set again.
  void set_destination(const std::string& protocol, const std::string& name);

  // Adds the oldest windows that have not been shipped to `rows`, and gives the id of the last, if there was one.
  std::optional<uint64_t> take_unshipped(const std::string& protocol, Rows& rows);
  void mark_shipped(const std::string& protocol, uint64_t last_window);

  struct Window {
    uint64_t id = 0;
    uint64_t chapter = 0;
    Rows rows;
  };

  uint64_t newest_window();  // its id, or 0

  // The oldest that has not been shipped. Here and below, frames have the best names that the store has.
  std::optional<Window> next_unshipped(const std::string& protocol);

  // Reads a window's chapter for the stacks, frames and modules that it needs, and that those after it need until there
  // are enough. A stack that was lost to damage has no frames, and says so by its ending.
  Rows gather(const Window& window, size_t enough_stacks);

 private:
  template <class Row>
  void for_each(const char* column, uint64_t first_window, uint64_t last_window, const auto& take);
  void for_each_window(const Query& query, const auto& take);
  // The statement's first column is the window's id. Damage gives no rows, and one warning.
  std::string unpack(const Statement& window, int column);
  void update_from_names(FrameRow& frame, Statement& names);
  std::optional<uint64_t> number(const char* sql, const auto&... values);
  void drop_through(uint64_t last_window, Dropped& dropped);
  uint64_t pass_over(const std::string& protocol, uint64_t last_window);
  void pass_over_unshipped(uint64_t last_window, Dropped& dropped);
  void take_best_names(std::vector<FrameRow>& frames);

  std::string path_;
  Warn warn_;
  std::set<int64_t> damaged_;
  std::set<std::string> protocols_;
  Database database_;
};

}  // namespace unspool::store
