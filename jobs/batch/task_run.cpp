#include "batch/task_run.hpp"

#include "boxes/open_boxes.hpp"
#include "cache/store.hpp"
#include "image/stack_state.hpp"

namespace imgcache::jobs {

TaskRun::TaskRun(const TaskSetting& setting, Run& outer, const Task& task, std::size_t number)
    : setting_(setting),
      outer_(outer),
      task_(task),
      number_(number),
      outcome_(task),
      before_(detail::FileState::of(task.input_file)),
      log_(
          [this](const JobMessage& message) {
            outcome_.add(message);
            if (message.kind != JobMessage::Kind::info)
              setting_.log.add({message.kind, about(outcome_.result.input, message.text)});
          },
          0) {
  attempt([&] {
    if (setting.fingerprints != nullptr) fingerprint_ = setting.fingerprints->begin(task);
    const detail::OpenFile file =
        fingerprint_ ? fingerprint_->input.value().file : open_input(task.names.inputs, outer.options());
    const Stack& images = input_.emplace(input_of(file, outer.options().images, outer.cache())).images;
    const auto first = detail::piece_of(images, 0).entry;
    if (setting.kind.computes) first->store->expect(first, images.size() * first->image_bytes());
  });
}

void TaskRun::work() {
  began_ = Timeline::Clock::now();
  attempt([&] {
    Run& run = run_.emplace(outer_, alone_, log_);
    run.set_images([this] { return input_.value(); });
    run.set_dataset_taker([this](std::vector<detail::StagedDataset> datasets) {
      for (detail::StagedDataset& dataset : datasets) setting_.held.hold(number_, std::move(dataset), began_);
    });
    setting_.job.work(task_.names, run);
    run.provenance() = task_.provenance(setting_.kind.name, setting_.job);
    if (fingerprint_) run.provenance().fingerprint = setting_.fingerprints->complete(*fingerprint_);
    run.complete();
  });
  if (failure_) run_.reset();
}

void TaskRun::commit() {
  setting_.outcomes.expect(number_);
  attempt([&] {
    Run& run = run_.value();
    run.commit();
    outcome_.add(run.summary());
    UpdateRecords* records = fingerprint_ ? setting_.fingerprints->records() : nullptr;
    if (records != nullptr && !task_.plain_outputs.empty())
      records->record(task_.plain_outputs, run.provenance().fingerprint);
  });
  run_.reset();
  input_.reset();
  fingerprint_.reset();
  setting_.outcomes.set(number_, std::move(outcome_));
  setting_.outcomes.settle(number_, failure_);
  setting_.held.finish(task_);
}

void TaskRun::attempt(const std::function<void()>& step) {
  if (failure_) return;
  const auto start = Timeline::Clock::now();
  failure_ = failure_of_input(task_.names.inputs[0], before_, step);
  outcome_.result.seconds += std::chrono::duration<double>(Timeline::Clock::now() - start).count();
}

}  // namespace imgcache::jobs
