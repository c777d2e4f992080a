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

JNIEXPORT jlong JNICALL Java_planted_Harness_cpuMilliseconds(JNIEnv* env, jclass harness, jboolean of_thread) {
  (void)env;
  (void)harness;
  struct timespec time;
  clock_gettime(of_thread ? CLOCK_THREAD_CPUTIME_ID : CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

JNIEXPORT jboolean JNICALL Java_planted_Harness_readLine(void) {
  char byte = 0;
  while (byte != '\n') {
    if (read(STDIN_FILENO, &byte, 1) == 0) return JNI_FALSE;
  }
  return JNI_TRUE;
}
