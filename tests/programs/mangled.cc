// main > geometry::Grid<int>::sweep > geometry::operator+ > spin

#include "burn.h"

namespace geometry {

struct Point {};

FRAME Point operator+(Point left, Point /*right*/) {
  spin();
  return left;
}

template <class Cell>
struct Grid {
  FRAME void sweep(Point step) {
    while (keep_going()) position = position + step;
  }
  Point position;
};

}  // namespace geometry

int main() { geometry::Grid<int>().sweep({}); }
