paths:
  data: null  # GRAPHWARD_DATA, else the user's cache folder; may be read-only
  cache: null  # GRAPHWARD_CACHE, else the user's cache folder

hydra:
  job:
    chdir: false
