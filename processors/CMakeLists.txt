add_library(imgcache_processors STATIC
  align/align.cpp align/plan.cpp align/pose_search.cpp align/rescale.cpp align/scaled_search.cpp
  average/average.cpp average/combine_sums.cpp
  classify/angle_sums.cpp classify/class_averages.cpp classify/class_model.cpp classify/classify.cpp
  classify/disc_basis.cpp classify/disc_grid.cpp classify/held_out.cpp
  classify/learner.cpp classify/misfits.cpp classify/moves.cpp
  classify/outcome.cpp classify/quality.cpp classify/rank_share.cpp classify/schedule.cpp
  common/blas.cpp common/late_library.cpp common/matrix_product.cpp
  correlation/ccf.cpp correlation/correlator.cpp correlation/kernel_choice.cpp correlation/precision_guard.cpp
  correlation/references.cpp
  ctf/estimate_ctf.cpp ctf/even_ripple.cpp ctf/picture.cpp ctf/ring_profile.cpp ctf/thon_fit.cpp ctf/thon_model.cpp
  drift/bands.cpp drift/drift.cpp drift/frame_matcher.cpp drift/groups.cpp drift/lit_area.cpp drift/local_drift.cpp
  drift/matrix.cpp drift/motion.cpp drift/motion_fit.cpp drift/power_model.cpp drift/sightings.cpp
  drift/field_stop.cpp drift/smooth_field.cpp drift/tracking.cpp
  extract/extract.cpp
  fft/fft.cpp fft/fftw_plan.cpp fft/plans.cpp
  footprint/polar.cpp
  gain/recognise_gain.cpp
  match/best_matches.cpp match/host_scan.cpp match/scan.cpp
  ops/fourier_factors.cpp ops/mean.cpp ops/moved_headers.cpp ops/optics.cpp ops/passband.cpp
  particles/noise.cpp particles/preprocessor.cpp
  peaks/search.cpp
  pick/calibration.cpp pick/evidence.cpp pick/field.cpp pick/grid.cpp pick/likelihood.cpp pick/obstacles.cpp
  pick/picker.cpp pick/skewed_noise.cpp pick/spacing.cpp pick/template_size.cpp pick/templates.cpp
  project/directions.cpp project/symmetry.cpp project/view_axes.cpp
  search/climb.cpp search/follow_up.cpp search/leads.cpp search/map_search.cpp search/search_model.cpp
  search/search_plan.cpp search/whitened_image.cpp)
add_library(imgcache::processors ALIAS imgcache_processors)
imgcache_kernels(imgcache_processors
  align/footprint_angles.cu align/grid.cu align/particle_block.cu align/reference_block.cu align/refine.cu
  average/class_sums.cu
  classify/class_images.cu classify/pose_weights.cu classify/prepared_particles.cu classify/search_images.cu
  common/operand.cu
  correlation/ccfx.cu correlation/conditioned_maps.cu correlation/conditioning.cu correlation/image_tiles.cu
  correlation/magnitudes.cu correlation/map_factors.cu correlation/phases.cu correlation/products.cu
  correlation/long_lines.cu correlation/odd_spectra.cu correlation/plane_stacks.cu correlation/whole_image.cu
  ctf/defocus_search.cu ctf/polar_spectrum.cu ctf/power_spectrum.cu ctf/thon_sums.cu
  drift/comparison.cu drift/correction.cu drift/cut_bands.cu drift/dose_sum.cu drift/hot_pixels.cu
  drift/lapse_frames.cu drift/separable.cu drift/warp.cu
  extract/cutter.cu
  fft/full_spectra.cu
  footprint/footprint.cu footprint/unwrap.cu footprint/whole_footprint.cu
  gain/orient_gain.cu gain/patterns.cu
  match/scan_method.cu
  ops/apply_ctf.cu ops/clip.cu ops/filter.cu ops/mask.cu ops/normalise.cu ops/pivots.cu ops/pixel_sums.cu ops/resample.cu
  ops/rings.cu ops/shift.cu ops/sums.cu ops/transform.cu
  particles/centred_images.cu particles/masked_images.cu
  peaks/find_peak.cu peaks/maxima.cu peaks/prepared.cu peaks/refinement.cu peaks/shift_search.cu
  peaks/window_rows.cu
  pick/cells.cu pick/defects.cu pick/local_correlation.cu pick/noise_rings.cu pick/reduce.cu pick/summits.cu
  pick/turn.cu
  project/project.cu project/slices.cu
  search/noise_levels.cu search/patches.cu search/scan_part.cu search/transfer.cu)
imgcache_internal(imgcache_processors)
target_include_directories(imgcache_processors PUBLIC include PRIVATE .)
target_link_libraries(imgcache_processors PUBLIC imgcache PRIVATE imgcache_blas imgcache_fftw ${CMAKE_DL_LIBS})
set(cuda_libraries "")
if(IMGCACHE_HAS_CUDA)
  target_sources(imgcache_processors PRIVATE
    align/series_tensor_cores.cu classify/angle_tensor_cores.cu
    correlation/clusters.cu correlation/common_blocks.cu correlation/common_tiles.cu correlation/odd_tiles.cu
    match/cuda/fused_scan.cu peaks/screen.cu peaks/screened_search.cu
    common/cublas_product.cpp fft/cufft_plan.cpp)
  target_link_libraries(imgcache_processors PRIVATE CUDA::cudart_static)
  # cuFFT and cuBLASLt are loaded when they are first needed. NVIDIA's HPC SDK has them apart from the rest.
  set_source_files_properties(common/cublas_product.cpp fft/cufft_plan.cpp PROPERTIES
    INCLUDE_DIRECTORIES "$<TARGET_PROPERTY:CUDA::cufft,INTERFACE_INCLUDE_DIRECTORIES>")
  get_target_property(cufft_file CUDA::cufft IMPORTED_LOCATION)
  cmake_path(GET cufft_file PARENT_PATH cuda_libraries)
endif()
set_source_files_properties(common/late_library.cpp PROPERTIES
  COMPILE_DEFINITIONS IMGCACHE_CUDA_LIBRARIES="${cuda_libraries}")
set_source_files_properties(common/blas.cpp PROPERTIES
  COMPILE_DEFINITIONS "IMGCACHE_BLAS_FILE=\"${blas_file}\";IMGCACHE_BLAS_FOLDER=\"${blas_folder}\"")
