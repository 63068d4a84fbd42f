# Everything that building imgcache needs, without root. See docs/install.md.
name: imgcache
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - ninja
  - pkg-config

  # Leave these out to build for the CPU alone.
  - cuda-version=12
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cudart-static
  - libcublas-dev
  - libcufft-dev

  - bzip2
  - cli11
  - fftw
  - fmt
  - hdf5>=1.14.4
  - hdf5plugin
  - imath
  - libboost-headers
  - libdeflate
  - liblzma-devel
  - libpng
  - libtiff>=4.5
  - nlohmann_json
  - openblas
  - openmpi
  - pugixml
  - zlib
  - zstd

  # The Python package
  - python>=3.10
  - pip
  - nanobind
  - numpy
  - scikit-build-core
  - tqdm

  # The tests
  - gmock
  - gtest
  - h5py
  - mrcfile
  - pandas
  - pytest
  - scipy
  - tifffile
