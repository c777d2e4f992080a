// Spins under 20 frames for a second, and prints the % of its time that it was kept from running. See loads.c.
public class Stalls {
  static double shareStalled(long durationNs) {
    long start = System.nanoTime();
    long last = start;
    long stalled = 0;
    long elsewhere = 0;
    while (last - start < durationNs) {
      long now = System.nanoTime();
      if (now - last > 5_000_000) {
        elsewhere += now - last;
      } else if (now - last > 1000) {
        stalled += now - last;
      }
      last = now;
    }
    return 100.0 * stalled / (last - start - elsewhere);
  }

  static double descend(int depth, long durationNs) {
    return depth > 0 ? descend(depth - 1, durationNs) : shareStalled(durationNs);
  }

  public static void main(String[] arguments) {
    for (int round = 0; round < 30; ++round) descend(20, 10_000_000);
    System.out.println(descend(20, 1_000_000_000));
  }
}
