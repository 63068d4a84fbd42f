add_library(imgcache_jobs STATIC
  align.cpp classify.cpp convert.cpp correlation.cpp custom.cpp info.cpp select.cpp show.cpp simulate.cpp
  ctf.cpp extract.cpp match.cpp motion.cpp project.cpp register.cpp transform.cpp
  batch/each.cpp batch/file_job.cpp batch/fingerprints.cpp batch/held_datasets.cpp batch/outcomes.cpp
  batch/task_run.cpp batch/tasks.cpp batch/update_records.cpp
  boxes/box_cutting.cpp boxes/box_list.cpp boxes/box_reader.cpp boxes/contrast.cpp boxes/csv_picks.cpp
  boxes/open_boxes.cpp boxes/pick_files.cpp boxes/pick_values.cpp boxes/select_picks.cpp
  classes/class_outputs.cpp classes/duplicates.cpp classes/listed_particles.cpp classes/relion_model.cpp
  micrographs/journal.cpp micrographs/micrograph_images.cpp micrographs/micrograph_list.cpp
  micrographs/micrograph_pass.cpp micrographs/micrograph_table.cpp
  movies/detector.cpp movies/movie.cpp movies/stems.cpp movies/trajectory.cpp
  outputs/class_counts.cpp outputs/copy_output.cpp outputs/kept_attributes.cpp outputs/matrix_file.cpp
  outputs/outputs.cpp outputs/place.cpp outputs/pose_output.cpp outputs/result_tables.cpp
  picks/image_picks.cpp picks/match_options.cpp picks/match_sample.cpp picks/picks_page.cpp picks/picks_table.cpp
  picks/saved_search.cpp picks/score_maps.cpp picks/shared_search.cpp
  pictures/canvas.cpp pictures/contact_sheet.cpp pictures/font.cpp pictures/plane.cpp
  ranks/batch_result.cpp ranks/resources.cpp ranks/shared_pass.cpp ranks/threads.cpp
  report/charts.cpp report/galleries.cpp report/html.cpp report/page.cpp report/report.cpp
  report/ctf_page.cpp report/drift_report.cpp report/result_statistics.cpp report/shift_watch.cpp
  resume/checkpoint.cpp resume/job_identity.cpp resume/name_lock.cpp resume/saved_alignments.cpp
  resume/saved_iteration.cpp
  run/input.cpp run/launch.cpp run/matching.cpp run/messages.cpp run/particle_options.cpp run/quoting.cpp
  run/run.cpp run/settings.cpp run/time_series.cpp run/watchdog.cpp
  simulation/movie_scene.cpp simulation/movie_set.cpp simulation/phantom.cpp simulation/simulation.cpp)
add_library(imgcache::jobs ALIAS imgcache_jobs)
imgcache_internal(imgcache_jobs)
target_compile_definitions(imgcache_jobs PRIVATE IMGCACHE_VERSION="${PROJECT_VERSION}")
target_include_directories(imgcache_jobs PUBLIC include PRIVATE . ${PROJECT_SOURCE_DIR}/processors)
target_link_libraries(imgcache_jobs
  PUBLIC imgcache_processors PRIVATE nlohmann_json::nlohmann_json PNG::PNG ZLIB::ZLIB)

# Apart, so that only programs that share jobs among ranks need MPI.
if(MPI_C_FOUND)
  add_library(imgcache_mpi STATIC ranks/mpi.cpp)
  add_library(imgcache::mpi ALIAS imgcache_mpi)
  imgcache_internal(imgcache_mpi)
  target_compile_definitions(imgcache_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_include_directories(imgcache_mpi PUBLIC include)
  target_link_libraries(imgcache_mpi PUBLIC imgcache_core PRIVATE MPI::MPI_C)
else()
  message(STATUS "imgcache: building without MPI")
endif()
