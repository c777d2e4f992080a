package planted;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.IntUnaryOperator;

/**
 * Work with known call paths. Each path first runs once with Harness.note() printing it. The tests keep the compilers
 * from inlining the methods named apart*, and from compiling those named interpreted*.
 */
public final class Paths {
  public static void main(String[] arguments) throws Throwable {
    Harness.start(arguments);
    do {
      for (int size = 1; Harness.goesOn(); size = 2000) {
        for (String kind : Harness.kinds) Harness.sink += work(kind, size);
      }
    } while (Harness.awaitNextPhase());
  }

  static int work(String kind, int size) throws Throwable {
    switch (kind) {
      case "inlined": return outer(size);
      case "dispatch": return dispatch(size);
      case "recursive": return apartRecursive(16);
      case "adapters": return apartCompiled(size);
      case "allocating": return allocate(size);
      case "throwing": return catchAll(size / 40 + 1);
      case "handles": return throughLambda(size);
      case "native": return callNative(size);
      case "guests": return runGuests(size);
      case "collecting": return Harness.collect();
      case "waiting": return apartWait();
      case "virtual": return apartVirtual(size);
      default: throw new IllegalArgumentException(kind);
    }
  }

  public static int spin(int count) {
    Harness.note();
    int value = count;
    for (int i = 0; i < count; ++i) value = value * 31 + (value >>> 7);
    return value;
  }

  static int outer(int size) {
    int sum = 0;
    for (int i = 0; i < size; ++i) sum += middle(i);
    return sum;
  }

  static int middle(int i) {
    return inner(i) + 1;
  }

  static int inner(int i) {
    return apartLeaf(i & 31) + 1;
  }

  static int apartLeaf(int count) {
    return spin(count);
  }

  interface Shape {
    int area();
  }

  abstract static class Base implements Shape {
    abstract int sides();
  }

  static final class Line extends Base {
    public int area() { return spin(1); }
    int sides() { return spin(1); }
  }

  static final class Triangle extends Base {
    public int area() { return spin(2); }
    int sides() { return spin(3); }
  }

  static final class Square extends Base {
    public int area() { return spin(3); }
    synchronized int sides() { return spin(4); }
  }

  static final Base[] BASES = {new Line(), new Triangle(), new Square()};
  static final Shape[] SHAPES = BASES;

  static int dispatch(int size) {
    int sum = 0;
    for (int i = 0; i < 3 * size; ++i) sum += SHAPES[i % 3].area() + BASES[i % 3].sides();
    return sum;
  }

  static int apartRecursive(int n) {
    return spin(1) + (n < 2 ? 0 : apartRecursive(n - 1) + (Harness.isNoting ? 0 : apartRecursive(n - 2)));
  }

  static int apartCompiled(int size) {
    int sum = 0;
    for (int i = 0; i < size; ++i) sum += interpretedWithMany(i, 1, 2, 3, 4, 5, 6, 7L, 8.0);
    return sum;
  }

  static int interpretedWithMany(int a, int b, int c, int d, int e, int f, int g, long h, double i) {
    int local = interpretedLeaf(a);
    return apartWithMany(local, b, c, d, e, f, g, h, i);
  }

  static int interpretedLeaf(int a) {
    Harness.note();
    return a + 1;
  }

  static int apartWithMany(int a, int b, int c, int d, int e, int f, int g, long h, double i) {
    return spin(b) + a + c + d + e + f + g + (int) (h + Math.sin(i + a));
  }

  static int allocate(int size) {
    for (int i = 0; i < size / 8 + 1; ++i) Harness.kept[i & 63] = apartCopy(new Object[100 + i]);
    return size;
  }

  static Object[] apartCopy(Object[] original) {
    Harness.note();
    return original.clone();
  }

  static int catchAll(int size) {
    int sum = 0;
    for (int i = 0; i < size; ++i) {
      try {
        sum += interpretedPassing();
      } catch (IllegalStateException thrown) {
        ++sum;
      }
    }
    return sum;
  }

  static int interpretedPassing() {
    return apartPassing() + 1;
  }

  static int apartPassing() {
    return apartThrow() + 1;
  }

  static int apartThrow() {
    Harness.note();
    throw Harness.FAILURE;
  }

  static MethodHandle handle =
      Harness.findStatic(MethodHandles.lookup(), "apartLeaf", MethodType.methodType(int.class, int.class));
  static IntUnaryOperator lambda = count -> throughHandle(count);

  static int throughLambda(int size) {
    int sum = 0;
    for (int i = 0; i < size; ++i) sum += lambda.applyAsInt(i & 7);
    return sum;
  }

  static int throughHandle(int count) {
    try {
      return (int) handle.invokeExact(count);
    } catch (Throwable thrown) {
      throw new AssertionError(thrown);
    }
  }

  static int callNative(int size) {
    int sum = 0;
    for (int i = 0; i < size / 10 + 1; ++i) sum += enter(100);
    return sum;
  }

  /** Spins, and calls calledBack(). */
  static native int enter(int count);

  static int calledBack(int count) {
    return spin(count);
  }

  static int guests;

  /** The guests take turns, so that each gets memory that the other has left. */
  static int runGuests(int size) throws ReflectiveOperationException {
    int sum = 0;
    for (int i = 0; i < (size > 1 ? 1 : 2); ++i) {
      IntUnaryOperator guest = Harness.loadAfresh(++guests % 2 == 0 ? "planted.Paths$Even" : "planted.Paths$Odd");
      sum += guest.applyAsInt(size * 100);
    }
    return sum;
  }

  /** Its last step takes a branch that the compiler has left out. */
  public static final class Even implements IntUnaryOperator {
    public int applyAsInt(int count) {
      int sum = 0;
      for (int i = Harness.isNoting ? 1 : count; i >= 0; --i) sum += apartEvenStep(i);
      return sum;
    }

    static int apartEvenStep(int i) {
      return i == 0 ? spin(100_000) : spin(i & 15);
    }
  }

  /** Its last step loads a subclass, which deoptimizes the frames above, and then spins under those. */
  public static class Odd implements IntUnaryOperator {
    public int applyAsInt(int count) {
      int sum = 0;
      for (int i = Harness.isNoting ? 1 : count; i >= 0; --i) sum += oddStep(i);
      return sum;
    }

    int oddStep(int i) {
      return apartOddLeaf(i);
    }

    int apartOddLeaf(int i) {
      if (i != 0) return spin(i & 15);
      Harness.loadBeside(this, "planted.Paths$Odder");
      return spin(500_000);
    }
  }

  public static final class Odder extends Odd {
    int oddStep(int i) {
      return 0;
    }
  }

  static int apartWait() throws InterruptedException {
    Harness.note();
    Thread.sleep(2);
    return 0;
  }

  static int apartVirtual(int size) throws ReflectiveOperationException, InterruptedException {
    Harness.note();
    return Harness.inVirtualThread(() -> mounted(size));
  }

  static void mounted(int size) {
    for (int i = 0; i < 4; ++i) apartYield(size);
  }

  static void apartYield(int size) {
    Harness.note();
    Thread.yield();
    Harness.sink += spin(size * 100);
  }
}
