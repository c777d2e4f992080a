#ifndef FRAME_SIZE
#define FRAME_SIZE 24
#endif

void run_plugin(void (*use)(void*)) {
  char frame[FRAME_SIZE];
  use(frame);
  use(frame + 1);
}
