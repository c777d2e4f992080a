// Making a local store, and what its agent does with it. local_queries.cc has what readers do, and
// local_shipping.cc what shippers do.

#include "store/agent_file/local_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <filesystem>
#include <numeric>
#include <set>

#include "store/agent_file/local_schema.h"
#include "store/sqlite/companion_files.h"
#include "store/sqlite/sqlite_header.h"
#include "support/staged_file.h"

namespace unspool::store {
namespace {

constexpr const char* option = "--store";

std::string compress(std::string_view bytes) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress2(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw Failure("cannot compress a window: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

}  // namespace

std::string LocalStore::unpack(const Statement& window, int column) {
  constexpr uint64_t largest_window = uint64_t{1} << 28;
  if (window.is_null(column)) return "";
  const std::string_view bytes = window.text(column);
  const uint64_t size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  std::string rows(size <= largest_window ? size : 0, '\0');
  if (size <= largest_window && ZSTD_decompress(rows.data(), rows.size(), bytes.data(), bytes.size()) == size)
    return rows;
  const int64_t id = window.integer(0).value_or(0);
  if (damaged_.insert(id).second) {
    warn_(fmt::format("Window {} of '{}' is damaged, so some samples or their stacks are missing.", id, path_));
  }
  return "";
}

LocalStore::Claim::Claim(const std::string& path)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, S_IRUSR | S_IWUSR)) {
  if (!file_ && errno == ELOOP)
    throw Failure("cannot write '{}': it is a symbolic link; give --store the file itself", path);
  struct stat status = {};
  if (!file_ || fstat(file_.get(), &status) != 0) fail_to_write(path, errno, option);
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};
  if (fcntl(file_.get(), F_OFD_SETLK, &lock) != 0 && (errno == EAGAIN || errno == EACCES)) {
    throw Failure(
        "cannot write '{}': another agent is using it, or a recorder; stop that one, or choose another path with "
        "--store",
        path);
  }
  if (!S_ISREG(status.st_mode) || (status.st_size > 0 && !is_store(path))) {
    throw Failure("cannot write '{}': it is not an agent's store; choose another path with --store", path);
  }
  if (status.st_uid != geteuid())
    throw Failure("cannot write '{}': it belongs to another user, who could read it", path);
  if (fchmod(file_.get(), S_IRUSR | S_IWUSR) != 0) fail_to_write(path, errno, option);

  const std::string file = std::filesystem::canonical(path);
  require_no_foreign_companions(file);
  Database database(file, Database::Access::write, path, option);
  if (status.st_size == 0) {
    database.execute("PRAGMA auto_vacuum = INCREMENTAL");
    database.transact([&] {
      database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                   local_schema::application_id, local_schema::version, local_schema::tables)
                           .c_str());
    });
  }
  database.execute("PRAGMA busy_timeout = 10000");
  const bool is_old = Statement(database, "SELECT 1 FROM pragma_user_version WHERE user_version = 1").next_row();
  if (is_old) database.transact([&] { database.execute(local_schema::upgrade_from_1); });
  database.execute("PRAGMA journal_mode = WAL");
}

bool LocalStore::is_store(const std::string& path) {
  const SqliteHeader header(path);
  if (!header.is_sqlite() || header.application_id() != local_schema::application_id) return false;
  header.require_version(local_schema::version, path);
  return true;
}

LocalStore::LocalStore(const std::string& path, Database::Access access, Warn warn)
    : path_(path), warn_(std::move(warn)), database_(std::filesystem::canonical(path), access, path, nullptr) {
  database_.execute("PRAGMA busy_timeout = 10000; PRAGMA cache_size = 64");
  if (access == Database::Access::write) {
    database_.execute(
        "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 524288");
  }
}

uint64_t LocalStore::append(const Rows& window, bool starts_chapter, const Limits& limits, Dropped& dropped) {
  const auto pack = [](const auto& rows) { return rows.empty() ? "" : compress(encode(rows)); };
  const auto blob = [](const std::string& bytes) { return bytes.empty() ? std::nullopt : std::optional(Blob{bytes}); };
  const std::string samples = pack(window.samples);
  const std::string modules = pack(window.modules);
  const std::string frames = pack(window.frames);
  const std::string stacks = pack(window.stacks);
  const std::string waits = pack(window.waits);
  const uint64_t size = samples.size() + modules.size() + frames.size() + stacks.size() + waits.size();
  uint64_t count = 0;
  for (const SampleRow& row : window.samples) count = std::accumulate(row.counts.begin(), row.counts.end(), count);

  Dropped now;
  database_.transact([&] {
    const uint64_t chapter = number("SELECT max(chapter) FROM windows").value_or(0) + (starts_chapter ? 1 : 0);
    // Old chapters go first, so that the file never outgrows its limit.
    while (const std::optional<uint64_t> oldest =
               number("SELECT min(chapter) FROM windows WHERE chapter < ?", chapter)) {
      const uint64_t used = (number("PRAGMA page_count").value_or(0) - number("PRAGMA freelist_count").value_or(0)) *
                            number("PRAGMA page_size").value_or(0);
      const bool is_full = used + size + size / 64 + 8192 > limits.bytes;
      if (!is_full && number("SELECT max(time) FROM windows WHERE chapter = ?", *oldest) >= limits.oldest_time) break;
      now.for_room |= is_full;
      drop_through(number("SELECT max(id) FROM windows WHERE chapter = ?", *oldest).value_or(0), now);
    }
    if (window.samples.empty()) return;
    Statement(database_, "INSERT INTO windows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")
        .run(chapter, window.samples.at(0).time, count, blob(samples), blob(modules), blob(frames), blob(stacks),
             blob(waits));
    database_.execute("PRAGMA incremental_vacuum");
  });
  dropped = now;
  return window.samples.empty() ? 0 : size;
}

void LocalStore::drop_through(uint64_t last_window, Dropped& dropped) {
  pass_over_unshipped(last_window, dropped);
  Statement(database_, "DELETE FROM windows WHERE id <= ?").run(last_window);

  std::set<uint64_t> unused;
  for (Statement named(database_, "SELECT DISTINCT module FROM names"); named.next_row();) {
    unused.insert(named.integer(0).value_or(0));
  }
  if (!unused.empty())
    for_each<ModuleRow>("modules", 0, INT64_MAX, [&](const ModuleRow& row) { unused.erase(row.key); });
  for (const uint64_t module : unused) Statement(database_, "DELETE FROM names WHERE module = ?").run(module);
}

}  // namespace unspool::store
