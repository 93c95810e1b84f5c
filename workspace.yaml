# `dagster dev` shows the demo, which is copied to .demo/ on first use.
load_from:
  - python_module:
      module_name: cartage_dagster.demo
      location_name: demo
      working_directory: .
