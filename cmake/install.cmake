# What `cmake --install` and the packages hold: the component `imgcache`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME imgcache)

# Building the command alone leaves the libraries out.
install(CODE "if(NOT EXISTS \"$<TARGET_FILE:imgcache_shared>\")
  message(FATAL_ERROR \"Build first: cmake --build ${CMAKE_BINARY_DIR} --target imgcache_installed\")
endif()")

# The loader often does not know the folders of CUDA, of conda or of a cluster's modules.
set_target_properties(${shared_libraries} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${shared_libraries} EXPORT imgcache INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY libimgcache/include/ processors/include/ jobs/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# HDF5's plugins from scripts/setup.sh. They are not ours to put into packages.
install(CODE "if(NOT \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" MATCHES _CPack_Packages)
  file(INSTALL \"${PROJECT_BINARY_DIR}/lib/imgcache\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib\" TYPE DIRECTORY OPTIONAL)
endif()")

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/imgcache)
set(version_file ${PROJECT_BINARY_DIR}/imgcache-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(EXPORT imgcache NAMESPACE imgcache:: FILE imgcache-targets.cmake DESTINATION ${config_folder})
install(FILES cmake/imgcache-config.cmake cmake/nvcc_standard.cmake ${version_file} DESTINATION ${config_folder})

# Builds all that is installed, and no tests.
add_custom_target(imgcache_installed)
add_dependencies(imgcache_installed ${shared_libraries})

if(TARGET imgcache_command)
  set_target_properties(imgcache_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS imgcache_command)

  set(completion ${PROJECT_BINARY_DIR}/completion.bash)
  add_custom_command(OUTPUT ${completion} COMMAND imgcache_command completion > ${completion} DEPENDS imgcache_command)
  add_custom_target(imgcache_completion ALL DEPENDS ${completion})
  add_dependencies(imgcache_installed imgcache_completion)
  install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME imgcache)
endif()
