// The whole life of a launch, in C99.
#include <stdio.h>
#include <stdlib.h>
#include <tilebound.h>

static const char kSource[] =
    "@kernel\n"
    "def scale(x: In[f32, 1], y: Out[f32, 1], factor: f32 = 2.0):\n"
    "    require(y.shape == x.shape)\n"
    "    for i in grid(range(0, x.shape[0], 4)):\n"
    "        y[i:i+4] = factor * x[i:i+4]\n";

static void check(tb_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", tb_error_get_info(error)->text);
  exit(EXIT_FAILURE);
}

int main(void) {
  tb_runtime* runtime;
  tb_module* module;
  const tb_kernel* kernel;
  const tb_device* device;
  check(tb_runtime_create(NULL, &runtime));
  check(tb_module_compile(runtime, "scale.tb", kSource, sizeof kSource - 1, &module));
  check(tb_module_find_kernel(module, "scale", &kernel));
  check(tb_runtime_find_device(runtime, "debug", &device));

  float in[5] = {1, 2, 3, 4, 5};
  float out[6] = {0};
  const int64_t five = 5;
  const int64_t six = 6;
  const tb_tensor x = {.data = in, .dtype = TB_F32, .rank = 1, .shape = &five};
  tb_tensor y = {.data = out, .dtype = TB_F32, .rank = 1, .shape = &five};
  const tb_arg args[] = {tb_arg_tensor(&x), tb_arg_tensor(&y)};
  check(tb_kernel_launch(kernel, device, NULL, args, 2));
  check(tb_device_synchronize(device));

  y.shape = &six;
  tb_error* refusal = tb_kernel_launch(kernel, device, NULL, args, 2);
  tb_module_destroy(module);
  tb_runtime_destroy(runtime);

  const tb_error_info* info = tb_error_get_info(refusal);
  const bool is_refused = info && info->code == TB_ERROR_CONTRACT && info->line == 3;
  tb_error_destroy(refusal);
  return is_refused && out[0] == 2 && out[4] == 10 && out[5] == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
