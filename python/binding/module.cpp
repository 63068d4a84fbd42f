#include "binding.hpp"

NB_MODULE(_core, module) {
  using namespace imgcache::python;
  // Daemon threads and other libraries' tensors may rightly outlive the interpreter.
  nb::set_leak_warnings(false);
  module.attr("version") = IMGCACHE_VERSION;
  translate_errors();
  bind_cache(module);
  bind_headers(module);
  bind_images(module);
  bind_arrays(module);
  bind_files(module);
  bind_tables(module);
  bind_operations(module);
  bind_arithmetic(module);
  bind_analysis(module);
  bind_movies(module);
  bind_matching(module);
  bind_jobs(module);
}
