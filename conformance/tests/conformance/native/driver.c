// Runs one kernel on every input in a batch: `driver KERNEL COUNT INPUT_BYTES OUTPUT_BYTES < inputs > outputs`.
#include <stdio.h>
#include <stdlib.h>

void step(int kernel, const char *input, char *output);

int main(int argc, char **argv) {
  if (argc != 5)
    return 2;
  size_t count = atol(argv[2]), input_bytes = atol(argv[3]), output_bytes = atol(argv[4]);
  char *inputs = calloc(count, input_bytes), *outputs = calloc(count, output_bytes);
  if (!inputs || !outputs || fread(inputs, input_bytes, count, stdin) != count)
    return 1;
  for (size_t i = 0; i < count; i++)
    step(atoi(argv[1]), inputs + i * input_bytes, outputs + i * output_bytes);
  return fwrite(outputs, output_bytes, count, stdout) != count;
}
