#include "support/spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace unspool {

size_t edit_distance(std::string_view one, std::string_view other) {
  const auto same = [&](size_t i, size_t j) { return std::tolower(one[i - 1]) == std::tolower(other[j - 1]); };
  std::vector<std::vector<size_t>> cost(one.size() + 1, std::vector<size_t>(other.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= one.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= other.size(); ++j) {
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

}  // namespace unspool
