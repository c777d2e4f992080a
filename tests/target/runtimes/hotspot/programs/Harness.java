package planted;

import java.io.IOException;
import java.io.InputStream;
import java.lang.StackWalker.StackFrame;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.IntUnaryOperator;

/** What Paths needs besides its planted methods. The arguments are LIBRARY MILLISECONDS_A_PHASE KIND... */
public final class Harness {
  public static boolean isNoting;
  static final IllegalStateException FAILURE = new IllegalStateException();
  static final Object[] kept = new Object[64];
  static String[] kinds;
  static int sink;

  private static final Set<String> printed = new HashSet<>();
  private static final List<Object> guests = new ArrayList<>();
  private static long workMilliseconds;
  private static long end;
  private static int rounds;
  private static int phases;

  private static native long cpuMilliseconds();

  /** The last samples of the Nth phase have mark_phase() N times. */
  private static native void markPhase(int phase);

  /** In C code that does not save rbp. False at the end of the input. */
  private static native boolean readLine();

  static void start(String[] arguments) {
    System.load(arguments[0]);
    workMilliseconds = Long.parseLong(arguments[1]);
    kinds = Arrays.copyOfRange(arguments, 2, arguments.length);
  }

  static boolean goesOn() {
    isNoting = ++rounds == 1;
    if (rounds == 2) {
      end = cpuMilliseconds() + workMilliseconds;
      System.out.println("working");
    }
    return rounds <= 2 || cpuMilliseconds() < end;
  }

  /** Lets a profiler catch up. A line of input starts the next phase. If there are guests, that only unloads them. */
  static boolean awaitNextPhase() {
    markPhase(++phases);
    System.out.println("done ".concat(Integer.toString(phases)));
    if (printPath() && !readLine()) return false;
    rounds = 0;
    if (guests.isEmpty()) return true;
    guests.clear();
    System.gc();
    return awaitNextPhase();
  }

  public static void note() {
    if (isNoting) printPath();
  }

  /** Prints "path NAME FILE:LINE;...", the outermost first. */
  private static boolean printPath() {
    List<String> frames = new ArrayList<>();
    StackWalker.getInstance(StackWalker.Option.SHOW_HIDDEN_FRAMES).forEach(frame -> frames.add(0, describe(frame)));
    String path = String.join(";", frames);
    if (printed.add(path)) System.out.println("path ".concat(path));
    return true;
  }

  private static String describe(StackFrame frame) {
    String name = frame.getClassName();
    if (name.indexOf('/') >= 0) name = name.substring(0, name.indexOf('/'));
    return name + "." + frame.getMethodName() + " " + frame.getFileName() + ":" + frame.getLineNumber();
  }

  static MethodHandle findStatic(MethodHandles.Lookup lookup, String name, MethodType type) {
    try {
      return lookup.findStatic(lookup.lookupClass(), name, type);
    } catch (ReflectiveOperationException thrown) {
      throw new AssertionError(thrown);
    }
  }

  static int inVirtualThread(Runnable work) throws ReflectiveOperationException, InterruptedException {
    ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work)).join();
    return 0;
  }

  /** Unloads the guests within milliseconds of their work. */
  static int collect() {
    guests.clear();
    if (rounds % 8 == 0) System.gc();
    return 0;
  }

  static IntUnaryOperator loadAfresh(String name) throws ReflectiveOperationException {
    Object guest = new Loader().define(name).getConstructor().newInstance();
    guests.add(guest);
    return (IntUnaryOperator) guest;
  }

  public static void loadBeside(Object guest, String name) {
    try {
      ((Loader) guest.getClass().getClassLoader()).define(name).getConstructor().newInstance();
    } catch (ReflectiveOperationException thrown) {
      throw new AssertionError(thrown);
    }
  }

  private static final class Loader extends ClassLoader {
    Class<?> define(String name) throws ClassNotFoundException {
      try (InputStream file = getResourceAsStream(name.replace('.', '/').concat(".class"))) {
        byte[] bytes = file.readAllBytes();
        return defineClass(name, bytes, 0, bytes.length);
      } catch (IOException thrown) {
        throw new ClassNotFoundException(name, thrown);
      }
    }
  }
}
