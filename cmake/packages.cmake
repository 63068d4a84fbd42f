# `cpack` in the build folder makes a .tar.gz and, where Debian's tools are, a .deb.
set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
mark_as_advanced(DPKG_SHLIBDEPS)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} imgcache imgcache /)  # that component alone
set(CPACK_PACKAGE_FILE_NAME imgcache-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The imgcache project" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION "The command, the C++ libraries and their headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(blas_file MATCHES "^lib(openblas|blas)\\.so\\.([0-9]+)$")  # it is loaded late, so that tool does not see it
  set(CPACK_DEBIAN_PACKAGE_DEPENDS lib${CMAKE_MATCH_1}${CMAKE_MATCH_2})
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bitshuffle, hdf5-filter-plugin, hdf5-filter-plugin-blosc-serial")
if(IMGCACHE_HAS_CUDA)
  # A toolkit from NVIDIA's installer belongs to no package, so depending on these would bar those who have one.
  set(toolkit ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcublas-${toolkit}, libcufft-${toolkit}")
  string(APPEND CPACK_PACKAGE_DESCRIPTION "\nOn a GPU it needs cuBLAS and cuFFT of CUDA ${CUDAToolkit_VERSION_MAJOR}.")
endif()

include(CPack)
