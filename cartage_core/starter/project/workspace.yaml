# What `dagster dev` loads.
load_from:
  - python_module:
      module_name: definitions
      location_name: cartage
      working_directory: .
