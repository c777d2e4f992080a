// main > encode and main > decode, which spend their time in libjpeg-turbo's assembly.

#include <stdio.h>  // jpeglib.h needs it first

#include <jpeglib.h>

#include "burn.h"

enum { side = 256, channels = 3 };

static unsigned char pixels[side][side * channels];
static unsigned char file[1 << 20];
static unsigned long file_size;
static struct jpeg_error_mgr errors;

FRAME void encode(void) {
  struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&encoder);
  unsigned char* destination = file;
  file_size = sizeof file;
  jpeg_mem_dest(&encoder, &destination, &file_size);
  encoder.image_width = encoder.image_height = side;
  encoder.input_components = channels;
  encoder.in_color_space = JCS_RGB;
  jpeg_set_defaults(&encoder);
  jpeg_start_compress(&encoder, TRUE);
  while (encoder.next_scanline < side) jpeg_write_scanlines(&encoder, &(JSAMPROW){pixels[encoder.next_scanline]}, 1);
  jpeg_finish_compress(&encoder);
  jpeg_destroy_compress(&encoder);
}

FRAME void decode(void) {
  struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors)};
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, file, file_size);
  jpeg_read_header(&decoder, TRUE);
  jpeg_start_decompress(&decoder);
  while (decoder.output_scanline < side) jpeg_read_scanlines(&decoder, &(JSAMPROW){pixels[decoder.output_scanline]}, 1);
  jpeg_finish_decompress(&decoder);
  jpeg_destroy_decompress(&decoder);
}

int main(void) {
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side * channels; ++x) pixels[y][x] = (unsigned char)(x * y / 64);
  }
  while (keep_going()) encode();
  while (keep_going()) decode();
  return 0;
}
