# Everything that ./run.sh and ./test.sh need, without root:
#   conda env create -f environment.yml && conda activate opbench
name: opbench
channels: [conda-forge, nodefaults]
dependencies:
  - cli11
  - cmake>=3.25
  - eigen
  - fmt
  - gmock
  - gtest
  - gxx=14 # no newer than nvcc accepts
  - libhwy
  - ninja
  - nlohmann_json
  - pip
