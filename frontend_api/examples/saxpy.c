// y += a * x through the C interface, on the device that is named, or else the best one present.
#include <stdio.h>
#include <stdlib.h>
#include <tilebound.h>

enum { kLength = 1000 };

static const char kSource[] =
    "@kernel\n"
    "def saxpy(a: f32, x: In[f32, 1], y: InOut[f32, 1]):\n"
    "    require(y.shape == x.shape)\n"
    "    for i in grid(range(0, x.shape[0], 256)):\n"
    "        y[i:i+256] += a * x[i:i+256]\n";

static void check(tb_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", tb_error_get_info(error)->text);
  tb_error_destroy(error);
  exit(1);
}

static tb_buffer* upload(const tb_device* device, const float* values) {
  tb_buffer* buffer;
  check(tb_buffer_create(device, kLength * sizeof *values, &buffer));
  check(tb_buffer_write(buffer, NULL, 0, values, kLength * sizeof *values));
  return buffer;
}

int main(int argc, char** argv) {
  tb_runtime* runtime;
  tb_module* module;
  const tb_kernel* saxpy;
  const tb_device* device;
  check(tb_runtime_create(NULL, &runtime));
  check(tb_module_compile(runtime, "saxpy.tb", kSource, sizeof kSource - 1, &module));
  check(tb_module_find_kernel(module, "saxpy", &saxpy));
  check(tb_runtime_find_device(runtime, argc > 1 ? argv[1] : NULL, &device));

  float values[kLength];
  for (int i = 0; i < kLength; ++i) values[i] = (float)i;
  tb_buffer* x_buffer = upload(device, values);
  tb_buffer* y_buffer = upload(device, values);

  const int64_t shape[] = {kLength};
  const tb_tensor x = {.data = tb_buffer_data(x_buffer),
                       .dtype = TB_F32,
                       .rank = 1,
                       .shape = shape,
                       .memory = tb_device_get_info(device)->memory};
  tb_tensor y = x;
  y.data = tb_buffer_data(y_buffer);

  const tb_arg args[] = {tb_arg_float(2), tb_arg_tensor(&x), tb_arg_tensor(&y)};
  check(tb_kernel_launch(saxpy, device, NULL, args, 3));
  check(tb_device_synchronize(device));
  check(tb_buffer_read(y_buffer, NULL, 0, values, sizeof values));
  printf("y[999] = %g\n", values[kLength - 1]);

  // With a stride of 0, every block would write the same element.
  const int64_t no_stride[] = {0};
  y.strides = no_stride;
  tb_error* refusal = tb_kernel_launch(saxpy, device, NULL, args, 3);
  if (refusal) printf("%s\n", tb_error_get_info(refusal)->text);

  tb_error_destroy(refusal);
  tb_buffer_destroy(y_buffer);
  tb_buffer_destroy(x_buffer);
  tb_module_destroy(module);
  tb_runtime_destroy(runtime);
  return 0;
}
