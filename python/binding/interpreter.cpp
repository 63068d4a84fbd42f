#include "interpreter.hpp"

#include <unistd.h>

#include <cstdio>
#include <imgcache/core/error.hpp>
#include <imgcache/jobs/run.hpp>
#include <mutex>
#include <utility>
#include <vector>

namespace imgcache::python {
namespace {

/// At exit, Python ends a daemon thread that wants the GIL by unwinding it, which would abort the process in
/// the first destructor. The thread sleeps instead, as it does from Python 3.14.
template <class Call>
void or_sleep_at_exit(Call call) noexcept {
  try {
    call();
  } catch (...) {
    while (true) pause();
  }
}

class Leftovers {
 public:
  /// Never destroyed, as the interpreter ends first.
  static Leftovers& all() {
    static auto* const instance = new Leftovers;
    return *instance;
  }

  void add(std::shared_ptr<void> pythons) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(pythons));
  }

  std::vector<std::shared_ptr<void>> take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(items_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> items_;
};

const char* name_of(const Error& error) {
  if (dynamic_cast<const InvalidArgument*>(&error) != nullptr) return "InvalidArgument";
  if (dynamic_cast<const UsageError*>(&error) != nullptr) return "InvalidArgument";
  if (dynamic_cast<const FileError*>(&error) != nullptr) return "FileError";
  if (dynamic_cast<const CacheFull*>(&error) != nullptr) return "CacheFull";
  if (dynamic_cast<const Busy*>(&error) != nullptr) return "Busy";
  if (dynamic_cast<const DeviceUnavailable*>(&error) != nullptr) return "DeviceUnavailable";
  if (dynamic_cast<const OutOfMemory*>(&error) != nullptr) return "OutOfMemory";
  if (dynamic_cast<const DeviceLost*>(&error) != nullptr) return "DeviceLost";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  return "Error";
}

/// At once, as a warning would come only after the wait.
void tell_of_wait(const std::string& line) { std::fprintf(stderr, "imgcache: %s\n", line.c_str()); }

}  // namespace

// Another thread may be slow to give the GIL up, so a short call does not take it to look for signals.
WithoutGil::WithoutGil()
    : thread_(PyEval_SaveThread()),
      signals_(
          [this, first = true]() mutable {
            if (!std::exchange(first, false)) report({}, 0, 0);
          },
          std::chrono::milliseconds(100), tell_of_wait) {}

WithoutGil::~WithoutGil() {
  or_sleep_at_exit([&] { PyEval_RestoreThread(thread_); });
  Leftovers::all().take();
}

void WithoutGil::report(nb::handle progress, std::int64_t done, std::int64_t total) const {
  PyObject* result = nullptr;
  or_sleep_at_exit([&] {
    PyEval_RestoreThread(thread_);
    if (PyErr_CheckSignals() != 0) return;
    result = !progress.is_valid() ? Py_NewRef(Py_None)
                                  : PyObject_CallFunction(progress.ptr(), "LL", static_cast<long long>(done),
                                                          static_cast<long long>(total));
  });
  const std::exception_ptr failure =
      result != nullptr ? nullptr : std::make_exception_ptr(nb::python_error());
  Py_XDECREF(result);
  PyEval_SaveThread();
  if (failure) std::rethrow_exception(failure);
}

void WithoutGil::for_each_batch(const Stack& images, nb::handle progress,
                                const std::function<void(const Stack&, std::int64_t)>& visit) const {
  images.for_each_batch([&](const Stack& batch, std::int64_t position) {
    visit(batch, position);
    report(progress, position + batch.size(), images.size());
  });
}

std::vector<std::string>& logged_lines() {
  thread_local std::vector<std::string> lines;
  return lines;
}

std::shared_ptr<void> share_with_library(std::shared_ptr<void> pythons) {
  void* const address = pythons.get();
  return {address, [pythons = std::move(pythons)](void* /*address*/) mutable {
            if (Py_IsInitialized() == 0 || PyGILState_Check() == 0) Leftovers::all().add(std::move(pythons));
            pythons.reset();
          }};
}

void translate_errors() {
  const auto translate = [](const std::exception_ptr& thrown, void* make) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const auto* of_file = dynamic_cast<const FileError*>(&error);
      const nb::object made = nb::handle(static_cast<PyObject*>(make))(
          name_of(error), std::string(error.what()), of_file != nullptr ? of_file->code().value() : 0,
          of_file != nullptr ? of_file->path() : "");
      PyErr_SetObject(made.type().ptr(), made.ptr());
    }
  };
  nb::object make = nb::module_::import_("imgcache._errors").attr("from_library");
  nb::register_exception_translator(translate, make.release().ptr());
}

}  // namespace imgcache::python
