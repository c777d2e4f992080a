// The native methods of Paths and Harness.

#include <jni.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) jint planted_in_c(JNIEnv* env, jclass paths, jint count) {
  static jmethodID called_back;
  if (called_back == NULL) called_back = (*env)->GetStaticMethodID(env, paths, "calledBack", "(I)I");
  volatile jint sum = 0;
  for (jint i = 0; i < count; ++i) sum += i;
  return sum + (*env)->CallStaticIntMethod(env, paths, called_back, count);
}

JNIEXPORT jint JNICALL Java_planted_Paths_enter(JNIEnv* env, jclass paths, jint count) {
  return planted_in_c(env, paths, count);
}

static jlong milliseconds_of(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

JNIEXPORT jlong JNICALL Java_planted_Harness_cpuMilliseconds(void) { return milliseconds_of(CLOCK_PROCESS_CPUTIME_ID); }

// It is in C because a Java method that first runs just after an unloading is marked as unread.
__attribute__((noinline)) void mark_phase(jint depth) {
  if (depth > 1) {
    mark_phase(depth - 1);
    return;
  }
  const jlong end = milliseconds_of(CLOCK_THREAD_CPUTIME_ID) + 30;
  while (milliseconds_of(CLOCK_THREAD_CPUTIME_ID) < end) continue;
}

JNIEXPORT void JNICALL Java_planted_Harness_markPhase(JNIEnv* env, jclass harness, jint phase) {
  (void)env;
  (void)harness;
  mark_phase(phase);
}

JNIEXPORT jboolean JNICALL Java_planted_Harness_readLine(void) {
  char byte = 0;
  while (byte != '\n') {
    if (read(STDIN_FILENO, &byte, 1) == 0) return JNI_FALSE;
  }
  return JNI_TRUE;
}
